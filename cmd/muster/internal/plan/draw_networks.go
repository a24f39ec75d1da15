package plan

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (d diff) addNetworks(plan *pb.NetworkPlan) {
	for _, action := range plan.GetChanges() {
		id, attachment := ownership.RuleID(v1alpha1.KindDeviceNetwork, action.GetNetwork()), "attachment "+path.Join(action.GetNamespace(), action.GetName())
		switch before, after := action.GetBefore(), action.GetAfter(); {
		case before == nil:
			d.add(id, output.Good, "+ "+attachment, after.GetConfig())
		case after == nil:
			d.add(id, output.Bad, "- "+attachment, action.GetReason())
		case plan.GetConfigsWithheld():
			d.add(id, output.Warning, "~ "+attachment, action.GetReason()+"; only an auditor is shown its settings")
		default:
			d.add(id, output.Warning, "~ "+attachment, action.GetReason())
			d.addEdit(id, settingsOf(before), settingsOf(after))
		}
	}
	for _, blocked := range plan.GetBlocked() {
		d.add(ownership.RuleID(v1alpha1.KindDeviceNetwork, blocked.GetNetwork()), output.Warning, "! "+blocked.GetReason(), blocked.GetMessage())
	}
}

// addEdit adds a line for each setting that differs. It does not compare the configurations' text, because another
// controller may have formatted the same settings differently.
func (d diff) addEdit(id string, before, after map[string]string) {
	same := true
	for _, name := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		if before[name] == after[name] {
			continue
		}
		same = false
		if before[name] != "" {
			d.add(id, output.Bad, "    - "+name+" "+before[name], "")
		}
		if after[name] != "" {
			d.add(id, output.Good, "    + "+name+" "+after[name], "")
		}
	}
	if same {
		d.add(id, output.Plain, "    its settings stay the same", "")
	}
}

// settingsOf gives each value of an attachment by its path, such as config.ipam.subnet.
func settingsOf(attachment *pb.Attachment) map[string]string {
	settings := map[string]string{"resource": attachment.GetResourceName()}
	var config any
	decoder := json.NewDecoder(strings.NewReader(attachment.GetConfig()))
	if decoder.UseNumber(); decoder.Decode(&config) != nil {
		config = attachment.GetConfig()
	}
	flatten(settings, "config", config)
	return settings
}

func flatten(settings map[string]string, name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			flatten(settings, name+"."+key, item)
		}
	case []any:
		for i, item := range value {
			flatten(settings, fmt.Sprintf("%s[%d]", name, i), item)
		}
	case string:
		settings[name] = fmt.Sprintf("%q", value)
	default:
		settings[name] = fmt.Sprint(value)
	}
}

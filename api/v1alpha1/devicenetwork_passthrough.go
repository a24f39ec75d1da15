package v1alpha1

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// IPAM is an IPAM plugin's configuration, passed on as it is.
//
// +kubebuilder:pruning:PreserveUnknownFields
type IPAM struct {
	// The plugin's name, such as whereabouts. It is needed unless the
	// configuration is empty.
	// +optional
	Type string `json:"type,omitempty"`
	// Settings holds the other keys.
	Settings map[string]any `json:"-"`
}

// MarshalJSON puts the settings beside the type.
func (p IPAM) MarshalJSON() ([]byte, error) { return marshalPlugin(p.Type, p.Settings) }

// UnmarshalJSON is the reverse of MarshalJSON.
func (p *IPAM) UnmarshalJSON(text []byte) (err error) {
	p.Type, p.Settings, err = unmarshalPlugin(text)
	return err
}

// DeepCopyInto is written by hand, because the generator cannot copy free-form settings.
func (p *IPAM) DeepCopyInto(out *IPAM) { *out = IPAM{p.Type, runtime.DeepCopyJSON(p.Settings)} }

// MetaPlugin is a chained plugin's configuration, passed on as it is.
//
// +kubebuilder:pruning:PreserveUnknownFields
type MetaPlugin struct {
	// The plugin's name, such as tuning.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[^/\\]+$`
	Type string `json:"type"`
	// Settings holds the other keys.
	Settings map[string]any `json:"-"`
}

// MarshalJSON puts the settings beside the type.
func (p MetaPlugin) MarshalJSON() ([]byte, error) { return marshalPlugin(p.Type, p.Settings) }

// UnmarshalJSON is the reverse of MarshalJSON.
func (p *MetaPlugin) UnmarshalJSON(text []byte) (err error) {
	p.Type, p.Settings, err = unmarshalPlugin(text)
	return err
}

// DeepCopyInto is written by hand, because the generator cannot copy free-form settings.
func (p *MetaPlugin) DeepCopyInto(out *MetaPlugin) {
	*out = MetaPlugin{p.Type, runtime.DeepCopyJSON(p.Settings)}
}

func marshalPlugin(pluginType string, settings map[string]any) ([]byte, error) {
	fields := map[string]any{}
	maps.Copy(fields, settings)
	if pluginType != "" {
		fields["type"] = pluginType
	}
	return json.Marshal(fields)
}

// unmarshalPlugin leaves a type that is empty or not text among the settings, so that the
// configuration is reported as invalid instead of being taken for an empty one.
func unmarshalPlugin(text []byte) (pluginType string, settings map[string]any, err error) {
	err = json.Unmarshal(text, &settings)
	if pluginType, _ = settings["type"].(string); pluginType != "" {
		delete(settings, "type")
	}
	return pluginType, settings, err
}

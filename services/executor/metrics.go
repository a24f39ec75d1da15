package executor

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

type metrics struct {
	actions *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	return metrics{
		actions: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "nodemuster_actions_total",
			Help: "Actions carried out, by kind and result.",
		}, []string{"kind", "result"}),
		seconds: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "nodemuster_action_duration_seconds",
			Help: "Time that an action took in the executor, retries included.",
		}, []string{"kind"}),
	}
}

func (m metrics) observe(action *pb.Action, result *pb.ApplyResponse, took time.Duration) {
	kind, message := "unknown", action.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); field != nil {
		kind = string(field.Name())
	}
	outcome := strings.ToLower(strings.TrimPrefix(result.GetOutcome().String(), "OUTCOME_"))
	if eni := result.GetEni(); eni.GetRetryAfter() != nil {
		outcome = "unfinished"
	} else if eni.GetReason() != "" {
		outcome = "failed"
	}
	m.actions.WithLabelValues(kind, outcome).Inc()
	m.seconds.WithLabelValues(kind).Observe(took.Seconds())
}

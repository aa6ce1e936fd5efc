package pintletest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
)

// Result is what one reconcile has asked for.
type Result struct {
	// Outcome is as in a case: complete, waiting, paused, failed or invalid.
	Outcome string
	Message string
	Writes  []Write
	// Events are each "TYPE REASON MESSAGE", as client-go's fake recorder has them.
	Events []string
	// Gauges are by name, with any label values behind it, as in "healthy{db-0}".
	Gauges map[string]float64
	// RequeueAfter and Healthy are nil unless the call has said so.
	RequeueAfter *time.Duration
	Healthy      *bool

	cluster Cluster
}

var outcomes = [...]string{"complete", "waiting", "paused", "failed", "invalid"}

// Write is one use of a method of [pintle.Call] that names an object, or GiveUp.
type Write struct {
	// Method is its name, such as Apply or Remove.
	Method string
	// Object has the kind Effect, and the key for a name, for an effect.
	Object contract.Ref
	// Wave counts from 0.
	Wave   int
	Policy pintle.Policy
	// Body is the object or the patch as JSON, or the body of an effect.
	Body []byte
}

// String is as in "Apply Deployment/blog".
func (w Write) String() string {
	return fmt.Sprintf("%s %s/%s", w.Method, w.Object.Kind.Kind, w.Object.Name)
}

// Child fills object with the child of its kind and this name, and fails the test if there is none.
func (r *Result) Child(t testing.TB, name string, object pintle.Object) {
	t.Helper()
	for _, write := range r.Writes {
		if write.Method == "Apply" && write.Object.Name == name && write.Object.Kind == r.cluster.kindOf(t, object) {
			decode(t, write.Body, object)
			return
		}
	}
	t.Fatalf("no %T %s was applied; the call is %s (%s), with %v", object, name, r.Outcome, r.Message, r.Writes)
}

// recorder fills a Result.
type recorder struct {
	result *Result
	wave   int
	status []byte
}

func (r *recorder) add(method string, object contract.Ref, body []byte) *Write {
	r.result.Writes = append(r.result.Writes, Write{Method: method, Object: object, Wave: r.wave, Body: body})
	return &r.result.Writes[len(r.result.Writes)-1]
}

func (r *recorder) addObject(method string, object []byte) *Write {
	var head struct {
		contract.Kind
		Metadata struct{ Namespace, Name string }
	}
	if err := json.Unmarshal(object, &head); err != nil {
		panic(err)
	}
	return r.add(method, contract.Ref{Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}, object)
}

func (r *recorder) NextWave() { r.wave++ }
func (r *recorder) Child(object []byte, policy contract.Policy) {
	r.addObject("Apply", object).Policy = policy
}
func (r *recorder) Keep(object contract.Ref)                { r.add("Keep", object, nil) }
func (r *recorder) Remove(object contract.Ref)              { r.add("Remove", object, nil) }
func (r *recorder) Contribute(fields []byte)                { r.addObject("Contribute", fields) }
func (r *recorder) Amend(object contract.Ref, patch []byte) { r.add("Amend", object, patch) }
func (r *recorder) Send(_, _ string, object []byte)         { r.addObject("Send", object) }
func (r *recorder) Status(patch []byte)                     { r.status = patch }
func (r *recorder) Healthy(healthy bool)                    { r.result.Healthy = &healthy }
func (r *recorder) Evict(pod contract.Ref, _ string)        { r.add("Evict", pod, nil) }
func (r *recorder) DeletePod(pod contract.Ref, _ string)    { r.add("DeletePod", pod, nil) }
func (r *recorder) RecreateAroundPods(set contract.Ref)     { r.add("RecreateAroundPods", set, nil) }
func (r *recorder) GrowClaims(set contract.Ref)             { r.add("GrowClaims", set, nil) }
func (r *recorder) Run(object []byte)                       { r.addObject("Run", object) }
func (r *recorder) GiveUp()                                 { r.add("GiveUp", contract.Ref{}, nil) }

func (r *recorder) Routine(kind contract.Kind, name string) {
	r.add("Routine", contract.Ref{Kind: kind, Name: name}, nil)
}

func (r *recorder) Effect(key string, request contract.Request) {
	r.add("Effect", contract.Ref{Kind: contract.Kind{Kind: "Effect"}, Name: key}, request.Body)
}

func (r *recorder) Event(warning bool, reason, message string) {
	eventType := "Normal"
	if warning {
		eventType = "Warning"
	}
	r.result.Events = append(r.result.Events, eventType+" "+reason+" "+message)
}

func (r *recorder) WakeAfter(delay time.Duration) {
	if r.result.RequeueAfter == nil || delay < *r.result.RequeueAfter {
		r.result.RequeueAfter = &delay
	}
}

func (r *recorder) Gauge(name string, labels []string, value float64) {
	if r.result.Gauges == nil {
		r.result.Gauges = map[string]float64{}
	}
	if len(labels) > 0 {
		name += "{" + strings.Join(labels, ",") + "}"
	}
	r.result.Gauges[name] = value
}

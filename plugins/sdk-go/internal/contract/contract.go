// Package contract is wit/operator.wit as Go interfaces. The host implements its imports through
// package guest, and a test through package pintletest.
package contract

import (
	"strings"
	"time"
)

// Exports is what the host calls. Every []byte in this package is JSON, but for an HTTP body.
type Exports interface {
	Describe() []byte
	CRDs() [][]byte
	CheckConfig(config []byte) []string
	Reconcile(controller string, parent []byte, finalizing bool, observed Observed, desired Desired) Outcome
	Admit(request []byte, observed Observed) Verdict
	Convert(object []byte, apiVersion string) ([]byte, error)
	PlanTakeOver(found []byte) ([]byte, error)
}

// Observed is all that a call can know. An absent object is nil.
type Observed interface {
	Get(object Ref, fields []string) []byte
	List(query Query) [][]byte
	Contributed(object Ref) []byte
	Availability(kind Kind) Availability
	Allows(serviceAccount Ref, verb string, object Ref) bool
	Refusals() []Refusal
	Config() []byte
	HostNamespace() string
	WatchedNamespaces() []string
	IsTrusted(namespace string) bool
	Fetch(request Request, every time.Duration) Reply
	ListRemote(secret, key string, query Query, every time.Duration) Reply
	Effect(key string) Reply
	ServerVersion() string
}

// Desired takes a call's writes, in order.
type Desired interface {
	NextWave()
	Child(object []byte, policy Policy)
	Keep(object Ref)
	Remove(object Ref)
	Contribute(fields []byte)
	Amend(object Ref, patch []byte)
	Send(secret, key string, object []byte)
	Status(patch []byte)
	Event(warning bool, reason, message string)
	WakeAfter(delay time.Duration)
	Healthy(healthy bool)
	// Routine with no name is for all of the kind.
	Routine(kind Kind, name string)
	Evict(pod Ref, uid string)
	DeletePod(pod Ref, uid string)
	RecreateAroundPods(statefulSet Ref)
	GrowClaims(statefulSet Ref)
	Run(object []byte)
	Effect(key string, request Request)
	Gauge(name string, labels []string, value float64)
	GiveUp()
}

// Kind is as in a manifest.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Group is empty for the core API.
func (k Kind) Group() string {
	return k.APIVersion[:max(strings.IndexByte(k.APIVersion, '/'), 0)]
}

// Ref names an object. With no Namespace, it is cluster-scoped or beside the parent.
type Ref struct {
	Kind
	Namespace, Name string
}

// Query names a list. With no Namespace, it covers all that the host watches.
type Query struct {
	Kind                Kind
	Namespace, Selector string
	Fields              []string
}

// Availability is whether a kind can be read.
type Availability uint8

// The values of Availability, in the contract's order.
const (
	Available Availability = iota
	NotServed
	Forbidden
)

// Policy is a set of flags for a child.
type Policy uint8

// The flags of Policy, in the contract's order.
const (
	CreateOnly Policy = 1 << iota
	Recreate
	Retain
	Adopt
)

// Refusal is a write that was refused when it was last tried.
type Refusal struct {
	Object Ref
	// Code is the HTTP status.
	Code    int
	Message string
}

// Request is an HTTP request that the host makes.
type Request struct {
	Method, URL string
	Via         *Ref
	Headers     [][2]string
	Body        []byte
	Credentials string
}

// Reply is how a Request stands. Unless it is Answered, Body is the reason.
type Reply struct {
	State  ReplyState
	Status int
	Body   []byte
}

// ReplyState is a case of the contract's reply.
type ReplyState uint8

// The values of ReplyState, in the contract's order.
const (
	Pending ReplyState = iota
	Answered
	Unanswered
	NotAllowed
)

// Outcome is how a reconcile ended.
type Outcome struct {
	Ending  Ending
	Message string
}

// Ending is a case of the contract's outcome.
type Ending uint8

// The values of Ending, in the contract's order.
const (
	Complete Ending = iota
	Waiting
	Paused
	Failed
	Invalid
)

// Verdict is the answer to an admission request. With no Object, that stays as it is.
type Verdict struct {
	Object            []byte
	Denials, Warnings []string
}

package guest

import (
	"structs"
	"time"

	"pintle.dev/pintle/internal/contract"
)

// desired is the host's handle.
type desired uint32

func (d desired) NextWave()                     { desiredNextWave(d) }
func (d desired) Contribute(fields []byte)      { desiredContribute(d, asString(fields)) }
func (d desired) Status(patch []byte)           { desiredStatus(d, asString(patch)) }
func (d desired) WakeAfter(delay time.Duration) { desiredWakeAfter(d, milliseconds(delay)) }
func (d desired) Healthy(healthy bool)          { desiredHealthy(d, healthy) }
func (d desired) Run(object []byte)             { desiredRun(d, asString(object)) }
func (d desired) GiveUp()                       { desiredGiveUp(d) }

func (d desired) Child(object []byte, policy contract.Policy) {
	desiredChild(d, asString(object), uint32(policy))
}

func (d desired) Send(secret, key string, object []byte) {
	desiredSend(d, secret, key, asString(object))
}

func (d desired) Event(warning bool, reason, message string) {
	desiredEvent(d, warning, valid(reason), valid(message))
}

func (d desired) Routine(kind contract.Kind, name string) {
	desiredRoutine(d, kind.APIVersion, kind.Kind, flag(name != ""), name)
}

func (d desired) Keep(r contract.Ref) {
	desiredKeep(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name)
}

func (d desired) Remove(r contract.Ref) {
	desiredRemove(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name)
}

func (d desired) Amend(r contract.Ref, patch []byte) {
	desiredAmend(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name, asString(patch))
}

func (d desired) Evict(r contract.Ref, uid string) {
	desiredEvict(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name, uid)
}

func (d desired) DeletePod(r contract.Ref, uid string) {
	desiredDeletePod(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name, uid)
}

func (d desired) RecreateAroundPods(r contract.Ref) {
	desiredRecreateAroundPods(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name)
}

func (d desired) GrowClaims(r contract.Ref) {
	desiredGrowClaims(d, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name)
}

func (d desired) Effect(key string, request contract.Request) {
	defer unpin()
	desiredEffect(pin(&struct {
		_       structs.HostLayout
		self    desired
		key     span
		request requestRecord
	}{self: d, key: lowerText(key), request: lowerRequest(request)}))
}

func (d desired) Gauge(name string, labels []string, value float64) {
	defer unpin()
	list := lowerList(labels, lowerText)
	desiredGauge(d, name, list.address, list.length, value)
}

//go:wasmimport pintle:operator/writes@1.1.0 [constructor]desired
func newDesired() desired

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.next-wave
func desiredNextWave(self desired)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.child
func desiredChild(self desired, object string, policy uint32)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.keep
func desiredKeep(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.remove
func desiredRemove(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.contribute
func desiredContribute(self desired, fields string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.amend
func desiredAmend(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string, patch string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.send
func desiredSend(self desired, secret, key, object string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.status
func desiredStatus(self desired, patch string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.event
func desiredEvent(self desired, warning bool, reason, message string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.wake-after
func desiredWakeAfter(self desired, milliseconds uint64)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.healthy
func desiredHealthy(self desired, healthy bool)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.routine
func desiredRoutine(self desired, apiVersion, kind string, hasName uint32, name string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.evict
func desiredEvict(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string, uid string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.delete-pod
func desiredDeletePod(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string, uid string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.recreate-around-pods
func desiredRecreateAroundPods(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.grow-claims
func desiredGrowClaims(self desired, apiVersion, kind string, hasNamespace uint32, namespace, name string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.run
func desiredRun(self desired, object string)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.effect
func desiredEffect(parameters uint32)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.gauge
func desiredGauge(self desired, name string, labels, count uint32, value float64)

//go:wasmimport pintle:operator/writes@1.1.0 [method]desired.give-up
func desiredGiveUp(self desired)

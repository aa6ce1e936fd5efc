package guest

import (
	"structs"
	"time"

	"pintle.dev/pintle/internal/contract"
)

// observed is the host's handle. A method with more than 16 flat parameters takes them in memory.
type observed uint32

func (o observed) Get(r contract.Ref, fields []string) []byte {
	defer unpin()
	list, result := lowerList(fields, lowerText), new(variant)
	observedGet(o, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name, list.address, list.length, pin(result))
	return result.payload.bytes()
}

func (o observed) List(q contract.Query) [][]byte {
	defer unpin()
	list, result := lowerList(q.Fields, lowerText), new(span)
	observedList(o, q.Kind.APIVersion, q.Kind.Kind, flag(q.Namespace != ""), q.Namespace, q.Selector, list.address, list.length, pin(result))
	return liftList(*result, span.bytes)
}

func (o observed) Contributed(r contract.Ref) []byte {
	defer unpin()
	result := new(variant)
	observedContributed(o, r.APIVersion, r.Kind.Kind, flag(r.Namespace != ""), r.Namespace, r.Name, pin(result))
	return result.payload.bytes()
}

func (o observed) Availability(kind contract.Kind) contract.Availability {
	return contract.Availability(observedAvailability(o, kind.APIVersion, kind.Kind))
}

func (o observed) Allows(account contract.Ref, verb string, object contract.Ref) bool {
	defer unpin()
	return observedAllows(pin(&struct {
		_       structs.HostLayout
		self    observed
		account refRecord
		verb    span
		object  refRecord
	}{self: o, account: lowerRef(account), verb: lowerText(verb), object: lowerRef(object)}))
}

func (o observed) Refusals() []contract.Refusal {
	defer unpin()
	type record struct {
		_       structs.HostLayout
		object  refRecord
		code    uint16
		message span
	}
	return liftList(o.ask(observedRefusals), func(r record) contract.Refusal {
		return contract.Refusal{Object: r.object.lift(), Code: int(r.code), Message: r.message.text()}
	})
}

func (o observed) Config() []byte        { return o.ask(observedConfig).bytes() }
func (o observed) HostNamespace() string { return o.ask(observedHostNamespace).text() }
func (o observed) ServerVersion() string { return o.ask(observedServerVersion).text() }

func (o observed) WatchedNamespaces() []string {
	return liftList(o.ask(observedWatchedNamespaces), span.text)
}

func (o observed) IsTrusted(namespace string) bool { return observedIsTrusted(o, namespace) }

func (o observed) Fetch(request contract.Request, every time.Duration) contract.Reply {
	defer unpin()
	result := new(replyRecord)
	observedFetch(pin(&struct {
		_       structs.HostLayout
		self    observed
		request requestRecord
		every   uint64
	}{self: o, request: lowerRequest(request), every: milliseconds(every)}), pin(result))
	return result.lift()
}

func (o observed) ListRemote(secret, key string, q contract.Query, every time.Duration) contract.Reply {
	defer unpin()
	result := new(replyRecord)
	observedListRemote(pin(&struct {
		_                structs.HostLayout
		self             observed
		secret, key      span
		kind             kindRecord
		namespace        variant
		selector, fields span
		every            uint64
	}{
		self: o, secret: lowerText(secret), key: lowerText(key), kind: lowerKind(q.Kind), namespace: optionalText(q.Namespace),
		selector: lowerText(q.Selector), fields: lowerList(q.Fields, lowerText), every: milliseconds(every),
	}), pin(result))
	return result.lift()
}

func (o observed) Effect(key string) contract.Reply {
	defer unpin()
	result := new(replyRecord)
	observedEffect(o, valid(key), pin(result))
	return result.lift()
}

func (o observed) seed() [32]byte {
	result := new(span)
	observedRandom(o, 32, pin(result))
	return [32]byte(result.bytes())
}

func (o observed) ask(method func(self observed, result uint32)) span {
	result := new(span)
	method(o, pin(result))
	return *result
}

// milliseconds rounds up, so that a timer is never early.
func milliseconds(duration time.Duration) uint64 {
	return (uint64(max(duration, 0)) + 999_999) / 1_000_000
}

type replyRecord struct {
	_       structs.HostLayout
	state   contract.ReplyState
	payload [3]uint32
}

func (r *replyRecord) lift() contract.Reply {
	if r.state == contract.Answered {
		body := span{address: r.payload[1], length: r.payload[2]}
		return contract.Reply{State: r.state, Status: int(uint16(r.payload[0])), Body: body.bytes()}
	}
	return contract.Reply{State: r.state, Body: span{address: r.payload[0], length: r.payload[1]}.bytes()}
}

//go:wasmimport pintle:operator/reads@1.1.0 [resource-drop]observed
func dropObserved(self observed)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.get
func observedGet(self observed, apiVersion, kind string, hasNamespace uint32, namespace, name string, fields, count, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.list
func observedList(self observed, apiVersion, kind string, hasNamespace uint32, namespace, selector string, fields, count, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.contributed
func observedContributed(self observed, apiVersion, kind string, hasNamespace uint32, namespace, name string, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.availability
func observedAvailability(self observed, apiVersion, kind string) uint32

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.allows
func observedAllows(parameters uint32) bool

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.refusals
func observedRefusals(self observed, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.config
func observedConfig(self observed, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.host-namespace
func observedHostNamespace(self observed, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.watched-namespaces
func observedWatchedNamespaces(self observed, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.is-trusted
func observedIsTrusted(self observed, namespace string) bool

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.fetch
func observedFetch(parameters, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.list-remote
func observedListRemote(parameters, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.effect
func observedEffect(self observed, key string, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.server-version
func observedServerVersion(self observed, result uint32)

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.now
func observedNow(self observed) uint64

//go:wasmimport pintle:operator/reads@1.1.0 [method]observed.random
func observedRandom(self observed, length, result uint32)

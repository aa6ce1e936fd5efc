package guest

import (
	"strings"
	"structs"
	"unsafe"

	"pintle.dev/pintle/internal/contract"
)

// pinned keeps from the garbage collector what only the host, or a span, has the address of.
var pinned []unsafe.Pointer

// pin also moves its argument to the heap, where Go never moves it again.
func pin[T any](value *T) uint32 {
	pinned = append(pinned, unsafe.Pointer(value))
	return uint32(uintptr(unsafe.Pointer(value)))
}

func unpin() {
	clear(pinned)
	pinned = pinned[:0]
}

// The host never grows an allocation, as both sides use UTF-8.
//
//go:wasmexport cabi_realloc
func realloc(_, _, _, size uint32) uint32 {
	return pin(&make([]uint64, size/8+1)[0])
}

// span is a string or a list.
type span struct {
	_               structs.HostLayout
	address, length uint32
}

func spanOf[T any](items []T) span {
	if len(items) == 0 {
		return span{}
	}
	return span{address: pin(&items[0]), length: uint32(len(items))}
}

func itemsOf[T any](s span) []T {
	if s.length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, s.address)), s.length)
}

func lowerText(text string) span {
	return spanOf([]byte(valid(text)))
}

// valid keeps a stray byte from ending the call, as the host takes only UTF-8.
func valid(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (s span) bytes() []byte { return itemsOf[byte](s) }
func (s span) text() string  { return string(s.bytes()) }

func lowerList[T, L any](items []T, lower func(T) L) span {
	lowered := make([]L, len(items))
	for i, item := range items {
		lowered[i] = lower(item)
	}
	return spanOf(lowered)
}

func liftList[L, T any](s span, lift func(L) T) []T {
	items := make([]T, s.length)
	for i, item := range itemsOf[L](s) {
		items[i] = lift(item)
	}
	return items
}

// asString is for a list of bytes among an import's parameters, which has the shape of a string.
func asString(bytes []byte) string {
	return unsafe.String(unsafe.SliceData(bytes), len(bytes))
}

// variant is an option, a result or an outcome whose payload is a span.
type variant struct {
	_       structs.HostLayout
	tag     uint8
	payload span
}

func optionalText(text string) variant {
	return variant{tag: uint8(flag(text != "")), payload: lowerText(text)}
}

func flag(value bool) uint32 {
	if value {
		return 1
	}
	return 0
}

type kindRecord struct {
	_                structs.HostLayout
	apiVersion, kind span
}

func lowerKind(kind contract.Kind) kindRecord {
	return kindRecord{apiVersion: lowerText(kind.APIVersion), kind: lowerText(kind.Kind)}
}

type refRecord struct {
	_         structs.HostLayout
	kind      kindRecord
	namespace variant
	name      span
}

func lowerRef(ref contract.Ref) refRecord {
	return refRecord{kind: lowerKind(ref.Kind), namespace: optionalText(ref.Namespace), name: lowerText(ref.Name)}
}

func (r refRecord) lift() contract.Ref {
	kind := contract.Kind{APIVersion: r.kind.apiVersion.text(), Kind: r.kind.kind.text()}
	ref := contract.Ref{Kind: kind, Name: r.name.text()}
	if r.namespace.tag == 1 {
		ref.Namespace = r.namespace.payload.text()
	}
	return ref
}

type requestRecord struct {
	_             structs.HostLayout
	method, url   span
	hasVia        uint8
	via           refRecord
	headers, body span
	credentials   variant
}

func lowerRequest(request contract.Request) requestRecord {
	header := func(pair [2]string) [2]span { return [2]span{lowerText(pair[0]), lowerText(pair[1])} }
	record := requestRecord{
		method:      lowerText(request.Method),
		url:         lowerText(request.URL),
		headers:     lowerList(request.Headers, header),
		body:        spanOf(request.Body),
		credentials: optionalText(request.Credentials),
	}
	if request.Via != nil {
		record.hasVia, record.via = 1, lowerRef(*request.Via)
	}
	return record
}

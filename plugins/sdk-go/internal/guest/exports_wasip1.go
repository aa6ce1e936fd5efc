package guest

import (
	"runtime"
	"structs"
	_ "unsafe" // For go:linkname.

	"pintle.dev/pintle/internal/contract"
)

var (
	pluginName string
	exports    contract.Exports
)

// Serve hands the plugin to the exports below.
func Serve(name string, plugin contract.Exports) {
	pluginName, exports = name, plugin
}

//go:linkname runMain main.main
func runMain()

// prepare is called once, by `pintle build`. What it leaves in memory is where every call starts.
//
//go:wasmexport pintle_prepare
func prepare() uint32 {
	prepareRuntime()
	runMain()
	if exports == nil {
		panic("main has returned without calling pintle.Main")
	}
	runtime.GC()
	return result(lowerText(pluginName))
}

func result[T any](value T) uint32 { return pin(&value) }

//go:wasmexport pintle:operator/reconciler@1.1.0#describe
func describe() uint32 {
	defer begin(0).end()
	return result(spanOf(exports.Describe()))
}

//go:wasmexport pintle:operator/reconciler@1.1.0#crds
func crds() uint32 {
	defer begin(0).end()
	return result(lowerList(exports.CRDs(), spanOf))
}

//go:wasmexport pintle:operator/reconciler@1.1.0#check-config
func checkConfig(config string) uint32 {
	defer begin(0).end()
	return result(lowerList(exports.CheckConfig([]byte(config)), lowerText))
}

//go:wasmexport pintle:operator/reconciler@1.1.0#reconcile
func reconcile(controller, parent string, o observed) uint32 {
	return decide(controller, parent, false, o)
}

//go:wasmexport pintle:operator/reconciler@1.1.0#finalize
func finalize(controller, parent string, o observed) uint32 {
	return decide(controller, parent, true, o)
}

func decide(controller, parent string, finalizing bool, o observed) uint32 {
	defer begin(o).end()
	d := newDesired()
	outcome := exports.Reconcile(controller, []byte(parent), finalizing, o, d)
	return result(struct {
		_       structs.HostLayout
		desired desired
		outcome variant
	}{desired: d, outcome: variant{tag: uint8(outcome.Ending), payload: lowerText(outcome.Message)}})
}

//go:wasmexport pintle:operator/admission@1.1.0#admit
func admit(request string, o observed) uint32 {
	defer begin(o).end()
	verdict := exports.Admit([]byte(request), o)
	return result(struct {
		_                 structs.HostLayout
		object            variant
		denials, warnings span
	}{
		object:   variant{tag: uint8(flag(verdict.Object != nil)), payload: spanOf(verdict.Object)},
		denials:  lowerList(verdict.Denials, lowerText),
		warnings: lowerList(verdict.Warnings, lowerText),
	})
}

//go:wasmexport pintle:operator/conversion@1.1.0#convert
func convert(address, count uint32, apiVersion string) uint32 {
	defer begin(0).end()
	objects := liftList(span{address: address, length: count}, span.bytes)
	for i, object := range objects {
		var err error
		if objects[i], err = exports.Convert(object, apiVersion); err != nil {
			return failure(err)
		}
	}
	return result(variant{payload: lowerList(objects, spanOf)})
}

//go:wasmexport pintle:operator/take-over@1.1.0#plan
func plan(found string) uint32 {
	defer begin(0).end()
	plan, err := exports.PlanTakeOver([]byte(found))
	if err != nil {
		return failure(err)
	}
	return result(variant{payload: spanOf(plan)})
}

func failure(err error) uint32 {
	return result(variant{tag: 1, payload: lowerText(err.Error())})
}

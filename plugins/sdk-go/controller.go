package pintle

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
)

// Controller is a [For] of any type.
type Controller interface {
	declare() declaration
	run(call *Call, parent []byte, finalizing bool) (Result, error)
}

// For serves the parents of the type T, such as *v1.Website.
type For[T Object] struct {
	// Name is part of what marks a child as a parent's, so it must never change.
	Name string

	// Reconcile says what should exist for a parent. It is called again when the parent changes, or
	// anything that it has read or applied.
	//
	// What it has asked for is written however it returns, and so is a change to parent.Status. Any
	// other change to the parent is not: see [Call.Contribute]. An error becomes a Warning Event, and
	// is tried again with backoff unless it is a [TerminalError].
	Reconcile func(call *Call, parent T) (Result, error)

	// Finalizer holds a parent that is being deleted until Finalize is [Complete]. Only a teardown in
	// a set order needs the two: without them, the host still removes every child and contribution.
	Finalizer string
	Finalize  func(call *Call, parent T) (Result, error)

	// Selector is a label selector. Other objects of the kind are never seen.
	Selector string
	// Guest says that the kind is someone else's. A guest has no finalizer and writes no status.
	Guest bool
	// OptIn is for a guest with no children. It then serves only the objects that have a label or an
	// annotation of one of these keys, or that still have its contribution. If the plugin may read
	// Namespaces, one that has such a key opts in all that it holds.
	OptIn []string
	// Partial says that the plugin serves only a part of the parent.
	Partial bool
	// When is as in [Access].
	When string
}

type declaration struct {
	name, finalizer, selector, when string
	parent                          Object
	guest, partial                  bool
	optIn                           []string
}

func (c For[T]) declare() declaration {
	if c.Reconcile == nil || (c.Finalizer == "") != (c.Finalize == nil) {
		panic("controller " + c.Name + " needs Reconcile, and both or neither of Finalizer and Finalize")
	}
	return declaration{c.Name, c.Finalizer, c.Selector, c.When, empty[T](), c.Guest, c.Partial, c.OptIn}
}

func (c For[T]) run(call *Call, text []byte, finalizing bool) (Result, error) {
	parent, function := empty[T](), c.Reconcile
	if finalizing {
		function = c.Finalize
	}
	if err := decodeSpec(text, parent, !c.Guest && !c.Partial && !finalizing); err != nil {
		return Result{}, TerminalError(err)
	}
	call.namespace = parent.GetNamespace()
	before := statusOf(parent)
	result, err := function(call, parent)
	if after := statusOf(parent); !bytes.Equal(before, after) {
		// All of it, so that a zero which the CRD requires is there from the first write.
		call.desired.Status(marshal(fields.MergePatch(must(fields.Parse(before)), must(fields.Parse(after)), true)))
	}
	return result, err
}

// decodeSpec with isStrict refuses a field of the spec that the type lacks, which would be ignored.
func decodeSpec(text []byte, object Object, isStrict bool) error {
	unknown, err := fields.Decode(text, object)
	for _, path := range unknown {
		if isStrict && isInSpec(path) {
			err = errors.Join(err, unknownField(path))
		}
	}
	return err
}

func isInSpec(path string) bool { return strings.HasPrefix(path, "spec.") }

func unknownField(path string) error {
	return fmt.Errorf("%s: the plugin has no such field; remove it, or check its spelling", path)
}

func statusOf(parent Object) []byte {
	status := reflect.ValueOf(parent).Elem().FieldByName("Status")
	if !status.IsValid() || status.Kind() == reflect.Pointer && status.IsNil() {
		return []byte("{}")
	}
	return must(fields.Stored(status.Addr().Interface()))
}

func (e exports) Reconcile(name string, parent []byte, finalizing bool, observed contract.Observed, desired contract.Desired) contract.Outcome {
	call := &Call{Reader{plugin: e.plugin, observed: observed}, desired}
	for _, controller := range e.plugin.Controllers {
		if controller.declare().name == name {
			return call.conclude(controller.run(call, parent, finalizing))
		}
	}
	return call.conclude(Result{}, fmt.Errorf("the plugin has no controller %s", name))
}

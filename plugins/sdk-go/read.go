package pintle

import (
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
)

// Reader answers from the host's cache, which includes the host's own writes. Every answer, "not found"
// included, is a watch: the parent is reconciled again when it changes.
//
// A read that is beyond [Plugin.Access], or that the host cannot answer, ends the whole call. So no
// method has an error for those, and "not found" always means absent.
type Reader struct {
	plugin    *Plugin
	observed  contract.Observed
	namespace string
}

// Get fills object with the one of this name in the parent's namespace. If there is none, the error
// satisfies apierrors.IsNotFound. Of the options, it takes [InNamespace] and [OnlyFields].
func (r *Reader) Get(name string, object Object, options ...ReadOption) error {
	var query query
	query.apply(options)
	if query.isForLists {
		panic("Get takes only the options InNamespace and OnlyFields")
	}
	ref := contract.Ref{Kind: r.plugin.kindOf(object), Namespace: query.Namespace, Name: name}
	return decodeFound(r.observed.Get(ref, query.Fields), ref, object)
}

func decodeFound(text []byte, ref contract.Ref, object Object) error {
	if text == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: ref.Group(), Resource: ref.Kind.Kind}, ref.Name)
	}
	reflect.ValueOf(object).Elem().SetZero()
	if _, err := fields.Decode(text, object); err != nil {
		return fmt.Errorf("%s %s: %w", ref.Kind.Kind, ref.Name, err)
	}
	return nil
}

// List fills a list, such as a *batchv1.JobList, with the objects in the parent's namespace, sorted by
// name. For a cluster-scoped parent, the default is [AllNamespaces].
func (r *Reader) List(list runtime.Object, options ...ReadOption) error {
	query := query{Query: contract.Query{Namespace: r.namespace}}
	query.apply(options)
	return r.fill(list, query, func(query contract.Query) ([][]byte, error) { return r.observed.List(query), nil })
}

func (r *Reader) fill(list runtime.Object, query query, read func(contract.Query) ([][]byte, error)) (err error) {
	if query.err != nil {
		return query.err
	}
	newItem := itemMaker(list)
	query.Kind = r.plugin.kindOf(newItem())
	var texts [][]byte
	if !query.selectsNothing {
		if texts, err = read(query.Query); err != nil {
			return err
		}
	}
	items := make([]runtime.Object, len(texts))
	for i, text := range texts {
		item := newItem()
		if _, err := fields.Decode(text, item); err != nil {
			return fmt.Errorf("%s %s: %w", query.Kind.Kind, item.GetName(), err)
		}
		items[i] = item
	}
	return meta.SetList(list, items)
}

func itemMaker(list runtime.Object) func() Object {
	if list, ok := list.(*unstructured.UnstructuredList); ok {
		return func() Object {
			kind := strings.TrimSuffix(list.GetKind(), "List")
			return &unstructured.Unstructured{Object: map[string]any{"apiVersion": list.GetAPIVersion(), "kind": kind}}
		}
	}
	item := reflect.TypeOf(must(meta.GetItemsPtr(list))).Elem().Elem()
	return func() Object { return reflect.New(item).Interface().(Object) }
}

// ReadOption narrows a read, or sends it elsewhere.
type ReadOption func(*query)

type query struct {
	contract.Query
	isForLists, selectsNothing bool
	err                        error
}

func (q *query) apply(options []ReadOption) {
	for _, option := range options {
		option(q)
	}
}

// InNamespace reads there. Another namespace than the parent's needs [Access.AnyNamespace]. An empty
// one changes nothing, as for a reference whose namespace is optional.
func InNamespace(namespace string) ReadOption {
	return func(q *query) {
		if namespace != "" {
			q.Namespace = namespace
		}
	}
}

// AllNamespaces lists in every namespace that the host watches.
func AllNamespaces() ReadOption {
	return func(q *query) { q.Namespace, q.isForLists = "", true }
}

// MatchingLabels lists the objects that have these labels. One that is no valid label is an error.
func MatchingLabels(set map[string]string) ReadOption {
	return func(q *query) {
		selector, err := labels.ValidatedSelectorFromSet(set)
		if err != nil {
			q.err = TerminalError(err)
			return
		}
		MatchingSelector(selector)(q)
	}
}

// MatchingSelector lists the objects that match. Several selectors must all match.
func MatchingSelector(selector labels.Selector) ReadOption {
	return func(q *query) {
		_, selects := selector.Requirements()
		q.isForLists, q.selectsNothing = true, q.selectsNothing || !selects
		q.Selector = strings.Trim(q.Selector+","+selector.String(), ",")
	}
}

// OnlyFields narrows the answer to these JSON pointers through maps, such as /status/phase, and to the
// object's name. A change to any other field then brings no call.
func OnlyFields(pointers ...string) ReadOption {
	return func(q *query) { q.Fields = append(q.Fields, pointers...) }
}

// Contributed fills object, which has its name, with the fields that only this parent's contribution
// holds. If there are none, the error satisfies apierrors.IsNotFound.
func (r *Reader) Contributed(object Object) error {
	ref := r.plugin.refTo(object)
	return decodeFound(r.observed.Contributed(ref), ref, object)
}

// Availability is whether a kind can be read.
type Availability = contract.Availability

// The values of [Availability].
const (
	Available = contract.Available
	NotServed = contract.NotServed // The cluster has no such kind. It reads as having no objects.
	Forbidden = contract.Forbidden // The host may not list it. A read of it ends the call.
)

// Availability tells whether an optional operator's kind is there.
func (r *Reader) Availability(of Object) Availability {
	return r.observed.Availability(r.plugin.kindOf(of))
}

// Allows tells whether a ServiceAccount may do verb to an object. Only their names count.
func (r *Reader) Allows(serviceAccount Object, verb string, object Object) bool {
	return r.observed.Allows(r.plugin.refTo(serviceAccount), verb, r.plugin.refTo(object))
}

// IsTrusted tells whether an administrator lets the parents in this namespace reach beyond it. Ask
// before a parent gets anything of another namespace that has not consented.
func (r *Reader) IsTrusted(namespace string) bool { return r.observed.IsTrusted(namespace) }

// HostNamespace is where the host runs.
func (r *Reader) HostNamespace() string { return r.observed.HostNamespace() }

// WatchedNamespaces is empty when the host watches all.
func (r *Reader) WatchedNamespaces() []string { return r.observed.WatchedNamespaces() }

// ServerVersion is the API server's, such as v1.34.3. It needs [Plugin.ReadsServerVersion].
func (r *Reader) ServerVersion() string { return r.observed.ServerVersion() }

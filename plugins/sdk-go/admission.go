package pintle

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
)

// Webhook is an [Admit] of any type.
type Webhook interface {
	declare() Access
	review(review *Review, request admissionRequest, isOwn bool) ([]byte, error)
}

// Admit defaults and validates objects of the type T when they are created or updated. An error refuses
// the object, and so does a value that does not fit T.
//
// Webhooks may be off, so have Reconcile do the same. The host's own writes to a parent are admitted
// too, so let an update through that leaves the spec as it was.
type Admit[T Object] struct {
	// Default changes object in place. Given its own result, it must change nothing more. The fields
	// that T lacks stay as they are.
	Default func(review *Review, object T) error
	// Validate gets the defaulted object, and the one that it replaces. That is nil on creation, and if
	// it does not fit T, so that it can be mended.
	Validate func(review *Review, object, old T) error

	// Selector is a label selector for the objects to be asked about.
	Selector string
	// AnyNamespace and When are as in [Access].
	AnyNamespace bool
	When         string
}

// Review is one admission request. In its reads, the object stands in for the parent.
type Review struct {
	Reader
	// User is who makes the request.
	User User
	// IsUpdate is false on creation.
	IsUpdate bool

	warnings []string
}

// User is as the API server has authenticated them.
type User struct {
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

// Warnf shows the user a warning, and admits the object even so.
func (r *Review) Warnf(format string, arguments ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, arguments...))
}

type admissionRequest struct {
	Kind      metav1.GroupVersionKind `json:"kind"`
	Namespace string                  `json:"namespace"`
	Operation string                  `json:"operation"`
	UserInfo  User                    `json:"userInfo"`
	Object    json.RawMessage         `json:"object"`
	OldObject json.RawMessage         `json:"oldObject"`
}

func (a Admit[T]) declare() Access {
	return Access{To: empty[T](), Verbs: admit, AnyNamespace: a.AnyNamespace, When: a.When, selector: a.Selector}
}

// review returns the defaulted object, or nil if that is as it was.
func (a Admit[T]) review(review *Review, request admissionRequest, isOwn bool) (defaulted []byte, err error) {
	var old T
	isStrict := isOwn
	if review.IsUpdate {
		former := empty[T]()
		unknown, err := fields.Decode(request.OldObject, former)
		if err == nil {
			old = former
		}
		// An unknown field that is stored already must not keep the host from writing its own marks.
		isStrict = isOwn && err == nil && !slices.ContainsFunc(unknown, isInSpec)
	}
	object := empty[T]()
	if err := decodeSpec(request.Object, object, isStrict); err != nil {
		return nil, err
	}
	if a.Default != nil {
		before := must(fields.Tree(object))
		if err := a.Default(review, object); err != nil {
			return nil, err
		}
		if after := must(fields.Tree(object)); !reflect.DeepEqual(before, after) {
			defaulted = marshal(fields.Rebase(must(fields.Parse(request.Object)), before, after))
		}
	}
	if a.Validate != nil {
		err = a.Validate(review, object, old)
	}
	return defaulted, err
}

func (e exports) Admit(text []byte, observed contract.Observed) (verdict contract.Verdict) {
	var request admissionRequest
	must(fields.Decode(text, &request))
	isAsked := func(object Object) bool {
		kind := e.plugin.kindOf(object)
		return kind.Group() == request.Kind.Group && kind.Kind == request.Kind.Kind
	}
	isOwn := slices.ContainsFunc(e.plugin.Controllers, func(controller Controller) bool {
		it := controller.declare()
		return !it.guest && !it.partial && isAsked(it.parent)
	})
	review := &Review{Reader: Reader{e.plugin, observed, request.Namespace}, User: request.UserInfo, IsUpdate: request.Operation == "UPDATE"}
	for _, webhook := range e.plugin.Webhooks {
		if !isAsked(webhook.declare().To) {
			continue
		}
		defaulted, err := webhook.review(review, request, isOwn)
		if defaulted != nil {
			request.Object, verdict.Object = defaulted, defaulted
		}
		verdict.Denials = append(verdict.Denials, messages(err)...)
	}
	verdict.Warnings = review.warnings
	return verdict
}

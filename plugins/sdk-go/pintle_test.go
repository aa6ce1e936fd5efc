package pintle_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"pintle.dev/pintle"
	"pintle.dev/pintle/pintletest"
)

type Mouse struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Size int `json:"size,omitempty"`
	} `json:"spec"`
	Status struct {
		Fed   bool           `json:"fed"`
		Mood  string         `json:"mood,omitempty"`
		Hoard map[string]int `json:"hoard,omitempty"`
	} `json:"status"`
}

func (m *Mouse) DeepCopyObject() runtime.Object { return new(*m) }

// OldMouse and OlderMouse have other names for the size.
type OldMouse struct {
	Mouse
	Spec struct {
		Length int `json:"length,omitempty"`
	} `json:"spec"`
}

type OlderMouse struct {
	Mouse
	Spec struct {
		Inches int `json:"inches,omitempty"`
	} `json:"spec"`
}

func newPlugin(reconcile func(*pintle.Call, *Mouse) (pintle.Result, error)) *pintle.Plugin {
	scheme := runtime.NewScheme()
	_ = corev1.AddToScheme(scheme)
	for version, object := range map[string]pintle.Object{"v3": &Mouse{}, "v2": &OldMouse{}, "v1": &OlderMouse{}} {
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "zoo.example", Version: version, Kind: "Mouse"}, object)
	}
	return &pintle.Plugin{Name: "zoo", Scheme: scheme, Controllers: []pintle.Controller{pintle.For[*Mouse]{Name: "mouse", Reconcile: reconcile}}}
}

func complete(*pintle.Call, *Mouse) (pintle.Result, error) { return pintle.Complete(), nil }

func other(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

func TestOnlyCompletePrunes(t *testing.T) {
	mistakes := field.ErrorList{field.Required(field.NewPath("a"), ""), field.Required(field.NewPath("b"), "")}
	for _, row := range []struct {
		result pintle.Result
		err    error
		want   string
	}{
		{pintle.Complete(), nil, "complete: "},
		{pintle.Result{}, nil, "failed: the plugin returned an empty Result"},
		{pintle.Complete(), errors.New("oh"), "failed: oh"},
		{pintle.Complete(), pintle.TerminalError(nil), "complete: "},
		{pintle.Waiting("for %d", 1), nil, "waiting: for 1"},
		{pintle.Paused(), nil, "paused: "},
		{pintle.Result{}, fmt.Errorf("size: %w", pintle.TerminalError(errors.New("no"))), "invalid: size: no"},
		{pintle.Result{}, pintle.TerminalError(mistakes.ToAggregate()), "invalid: a: Required value; b: Required value"},
		{pintle.Result{}, fmt.Errorf("health: %w", pintle.ErrPending), "waiting: health"},
	} {
		plugin := newPlugin(func(*pintle.Call, *Mouse) (pintle.Result, error) { return row.result, row.err })
		result := pintletest.Cluster{Plugin: plugin}.Reconcile(t, &Mouse{})
		if got := result.Outcome + ": " + result.Message; !strings.HasPrefix(got, row.want) {
			t.Errorf("got %q for %q", got, row.want)
		}
	}
}

func TestStatusIsWrittenDespiteAnErrorAndTheSpecIsNot(t *testing.T) {
	plugin := newPlugin(func(_ *pintle.Call, mouse *Mouse) (pintle.Result, error) {
		mouse.Spec.Size, mouse.Status.Fed, mouse.Status.Mood = 9, false, ""
		delete(mouse.Status.Hoard, "cheese")
		return pintle.Result{}, errors.New("no cheese")
	})
	mouse := &Mouse{}
	mouse.Status.Fed, mouse.Status.Mood = true, "happy"
	mouse.Status.Hoard = map[string]int{"cheese": 1, "nuts": 2}
	pintletest.Cluster{Plugin: plugin}.Reconcile(t, mouse)
	if mouse.Spec.Size != 0 || mouse.Status.Fed || mouse.Status.Mood != "" || len(mouse.Status.Hoard) != 1 {
		t.Errorf("%+v", mouse)
	}
}

func TestAListTakesOnlyWhatIsSelected(t *testing.T) {
	secret := func(namespace, name, app string) pintle.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}}
	}
	objects := []pintle.Object{secret("home", "b", "y"), secret("home", "a", "x"), secret("away", "c", "x")}
	app := func(value string) pintle.ReadOption { return pintle.MatchingLabels(map[string]string{"app": value}) }
	for want, options := range map[string][]pintle.ReadOption{
		"[a b]":   {pintle.InNamespace("")},
		"[c]":     {pintle.InNamespace("away")},
		"[c a]":   {pintle.AllNamespaces(), app("x")},
		"[a]":     {app("x"), pintle.MatchingSelector(labels.Everything())},
		"[]":      {pintle.MatchingSelector(labels.Nothing())},
		"invalid": {app("x,other!=1")},
	} {
		var names []string
		plugin := newPlugin(func(call *pintle.Call, _ *Mouse) (pintle.Result, error) {
			list := &unstructured.UnstructuredList{Object: other("v1", "SecretList").Object}
			err := call.List(list, options...)
			for _, item := range list.Items {
				names = append(names, item.GetName())
			}
			return pintle.Complete(), err
		})
		result := pintletest.Cluster{Plugin: plugin, Objects: objects}.Reconcile(t, &Mouse{ObjectMeta: metav1.ObjectMeta{Namespace: "home"}})
		if got := fmt.Sprint(names); result.Outcome != want && (result.Outcome != "complete" || got != want) {
			t.Errorf("the call is %s with %s, and should have %s", result.Outcome, got, want)
		}
	}
}

func TestARequestWaitsForItsReply(t *testing.T) {
	cluster := pintletest.Cluster{Plugin: newPlugin(func(call *pintle.Call, mouse *Mouse) (pintle.Result, error) {
		response, err := call.HTTPClient(pintle.Route{}, time.Second).Get("http://mouse/mood")
		if err != nil {
			return pintle.Result{}, err
		}
		body, err := io.ReadAll(response.Body)
		mouse.Status.Mood = string(body)
		return pintle.Complete(), err
	})}
	mouse := &Mouse{}
	if result := cluster.Reconcile(t, mouse); result.Outcome != "waiting" {
		t.Errorf("with no reply, the call is %s: %s", result.Outcome, result.Message)
	}
	cluster.Server = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	if cluster.Reconcile(t, mouse); mouse.Status.Mood != "/mood" {
		t.Errorf("%+v", mouse.Status)
	}
}

func TestAKindIsNamedByItsCRDItsResourceOrAGuess(t *testing.T) {
	plugin := newPlugin(complete)
	// As an editor on Windows saves it, with two documents.
	const crd = "---\r\nkind: CustomResourceDefinition\r\nspec: {group: zoo.example, scope: Cluster, names: {kind: %s, plural: %s}}\r\n"
	plugin.CRDs = fstest.MapFS{"crds/all.yaml": {Data: fmt.Appendf(nil, "\uFEFF# Two.\r\n"+crd+crd, "Cat", "cats", "Mouse", "mice")}}
	plugin.Resources = []pintle.Resource{{Of: other("a.example/v2", "Tenant"), ClusterScoped: true}}
	for _, object := range []pintle.Object{&corev1.Node{}, other("a.example/v1", "Gateway"), other("a.example/v1", "Policy"), other("a.example/v1", "Tenant")} {
		plugin.Access = append(plugin.Access, pintle.Access{To: object, Verbs: pintle.Read | pintle.ListRemote})
	}
	description := string(plugin.Exports().Describe())
	for _, want := range []string{
		`"mice","clusterScoped":true`, `"nodes","clusterScoped":true`, `"gateways","clusterScoped":false`,
		`"policies","clusterScoped":false`, `"tenants","clusterScoped":true`, `"verbs":["read","list-remote"]`,
	} {
		if !strings.Contains(description, want) {
			t.Errorf("no %s in %s", want, description)
		}
	}
	if crds := plugin.Exports().CRDs(); len(crds) != 2 {
		t.Errorf("%s", crds)
	}
}

func TestAConfigGoesOverItsDefaults(t *testing.T) {
	type toy struct {
		Name  string `json:"name"`
		Color string `json:"color"`
	}
	type config struct {
		Favorite toy   `json:"favorite"`
		Toys     []toy `json:"toys"`
		Awake    bool  `json:"awake"`
	}
	var got config
	plugin := newPlugin(func(call *pintle.Call, _ *Mouse) (pintle.Result, error) {
		call.Config(&got)
		return pintle.Complete(), nil
	})
	plugin.Config = &config{Favorite: toy{"ball", "red"}, Toys: []toy{{"wheel", "blue"}}, Awake: true}
	given := json.RawMessage(`{"favorite": {"name": "rope"}, "toys": [{"name": "box"}], "awake": false}`)
	pintletest.Cluster{Plugin: plugin, Config: given}.Reconcile(t, &Mouse{})
	if got := fmt.Sprint(got); got != "{{rope red} [{box }] false}" {
		t.Error(got)
	}
}

func TestAdmissionDefaultsAndThenValidates(t *testing.T) {
	plugin := newPlugin(complete)
	plugin.Webhooks = []pintle.Webhook{pintle.Admit[*Mouse]{
		Default: func(review *pintle.Review, mouse *Mouse) error {
			review.Warnf("sized")
			mouse.Spec.Size = max(mouse.Spec.Size, 1)
			return nil
		},
		Validate: func(_ *pintle.Review, mouse, old *Mouse) error {
			if old != nil && old.Spec.Size != mouse.Spec.Size {
				return errors.Join(errors.New("one"), errors.New("two"))
			}
			return nil
		},
	}}
	cluster, mouse := pintletest.Cluster{Plugin: plugin}, &Mouse{}
	if denials, warnings := cluster.Admit(t, mouse, nil); denials != nil || len(warnings) != 1 || mouse.Spec.Size != 1 {
		t.Errorf("%q, %q, %+v", denials, warnings, mouse)
	}
	if denials, _ := cluster.Admit(t, &Mouse{}, &Mouse{}); !slices.Equal(denials, []string{"one", "two"}) {
		t.Errorf("%q", denials)
	}
	unknown := other("zoo.example/v3", "Mouse")
	unknown.Object["spec"] = map[string]any{"sise": 1, "size": 1}
	if denials, _ := cluster.Admit(t, unknown, nil); len(denials) != 1 || !strings.HasPrefix(denials[0], "spec.sise: ") {
		t.Errorf("%q", denials)
	}
	if denials, _ := cluster.Admit(t, unknown, unknown); denials != nil {
		t.Errorf("an update of what is stored is refused: %q", denials)
	}
	if result := cluster.Reconcile(t, unknown); result.Outcome != "invalid" || !strings.HasPrefix(result.Message, "spec.sise: ") {
		t.Errorf("%+v", result)
	}
}

func TestOneSpokeBecomesAnotherThroughTheHub(t *testing.T) {
	plugin := newPlugin(complete)
	plugin.Conversions = []pintle.Conversion{
		pintle.Convert(
			func(spoke *OldMouse, hub *Mouse) error { hub.Spec.Size = spoke.Spec.Length; return nil },
			func(spoke *OldMouse, hub *Mouse) error { spoke.Spec.Length = hub.Spec.Size; return nil }),
		pintle.Convert(
			func(spoke *OlderMouse, hub *Mouse) error { hub.Spec.Size = spoke.Spec.Inches; return nil },
			func(*OlderMouse, *Mouse) error { return errors.New("spec.size: too large") }),
	}
	const older = `{"apiVersion":"zoo.example/v1","kind":"Mouse","metadata":{"name":"m"},"spec":{"inches":2,"tail":true}}`
	old, err := plugin.Exports().Convert([]byte(older), "zoo.example/v2")
	if want := `{"apiVersion":"zoo.example/v2","kind":"Mouse","metadata":{"name":"m"},"spec":{"length":2,"tail":true}}`; string(old) != want {
		t.Errorf("%s, %v", old, err)
	}
	for version, want := range map[string]string{"v1": "Mouse m: spec.size: too large", "v9": "Mouse m: the plugin does not convert"} {
		if _, err := plugin.Exports().Convert(old, "zoo.example/"+version); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

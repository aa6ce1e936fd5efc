package main

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	mathrand "math/rand"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"pintle.dev/pintle"
)

// Each is given the status to fill.
var acts = map[string]func(*pintle.Call, map[string]any) error{
	"generate": generate,
	"constant": func(call *pintle.Call, _ map[string]any) error {
		call.Apply(&corev1.Secret{ObjectMeta: named("login"), StringData: map[string]string{"password": atStart}})
		return nil
	},
	"range": func(call *pintle.Call, _ map[string]any) error {
		var keys []string
		for key := range map[string]bool{"a": true, "b": true} {
			keys = append(keys, key)
		}
		call.Apply(configMap("keys", map[string]string{"keys": strings.Join(keys, ",")}))
		return nil
	},
	"panic": func(_ *pintle.Call, status map[string]any) error { return []error{}[len(status)] },
	"panic in a goroutine": func(*pintle.Call, map[string]any) error {
		go panic("elsewhere")
		select {}
	},
	"fatal": func(*pintle.Call, map[string]any) error {
		log.Fatal("last words")
		return nil
	},
	"read":     read,
	"write":    write,
	"request":  request,
	"stateful": func(call *pintle.Call, _ map[string]any) error { return stateful(call, "1Gi") },
	"grow":     func(call *pintle.Call, _ map[string]any) error { return stateful(call, "2Gi") },
}

var atStart = utilrand.String(20)

func generate(call *pintle.Call, _ map[string]any) error {
	var group sync.WaitGroup
	group.Go(func() { time.Sleep(time.Hour) })
	group.Wait()
	fmt.Println("printed")
	slog.Warn("logged", "key", "a value")
	call.Apply(&corev1.Secret{ObjectMeta: named("generated"), StringData: map[string]string{
		"crypto-rand":  cryptorand.Text(),
		"math-rand":    fmt.Sprint(mathrand.Int63()),
		"math-rand-v2": fmt.Sprint(rand.Int64()),
		"util-rand":    utilrand.String(20),
	}}, pintle.CreateOnly)
	call.Apply(configMap("clock", map[string]string{"time.Now": time.Now().UTC().Format(time.RFC3339)}), pintle.CreateOnly)
	return nil
}

func read(call *pintle.Call, status map[string]any) error {
	var one corev1.ConfigMap
	var near, far, bulk corev1.ConfigMapList
	var nodes corev1.NodeList
	var settings config
	call.Config(&settings)
	err := errors.Join(
		call.Get("far", &one, pintle.InNamespace("other"), pintle.OnlyFields("/data/a")),
		call.List(&near, pintle.MatchingLabels(map[string]string{"pick": "me"})),
		call.List(&far, pintle.MatchingLabels(map[string]string{"pick": "me"}), pintle.AllNamespaces()),
		call.List(&bulk, pintle.MatchingLabels(map[string]string{"pick": "bulk"})),
		call.List(&nodes),
	)
	size := 0
	for _, item := range bulk.Items {
		size += strings.Count(item.Data["bulk"], "é")
	}
	account := &corev1.ServiceAccount{ObjectMeta: named("reader")}
	status["data"], status["counts"] = one.Data, []int{len(near.Items), len(far.Items), len(nodes.Items), size}
	status["isAbsent"] = apierrors.IsNotFound(call.Get("absent", &corev1.ConfigMap{}))
	status["allows"] = []bool{call.Allows(account, "get", configMap("near", nil)), call.Allows(account, "delete", configMap("near", nil))}
	status["trusted"] = []bool{call.IsTrusted("default"), call.IsTrusted("other")}
	status["forbidden"] = []bool{call.Availability(&corev1.Secret{}) == pintle.Forbidden, call.Availability(&one) == pintle.Forbidden}
	status["host"], status["watched"], status["version"] = call.HostNamespace(), call.WatchedNamespaces(), call.ServerVersion()
	status["config"] = settings
	return err
}

func write(call *pintle.Call, status map[string]any) error {
	call.Apply(configMap("first", nil), pintle.Retain, pintle.Adopt)
	call.Contribute(configMap("theirs", map[string]string{"ours": "1"}))
	amended := configMap("amended", nil)
	err := call.Amend(amended, func() { delete(amended.Data, "old") })
	call.Keep(&corev1.Secret{ObjectMeta: named("generated")})
	call.Remove(configMap("clock", nil))
	call.Routine(configMap("clock", nil))
	call.NextWave()
	call.Apply(configMap("second", nil))
	call.Eventf(corev1.EventTypeWarning, "Odd", "a stray \xff byte")
	call.RequeueAfter(time.Minute)
	call.SetHealthy(false)
	call.SetGauge("level", 2.5, "x", "y")

	contributed := configMap("theirs", nil)
	if call.Contributed(contributed) == nil {
		status["contributed"] = contributed.Data
	}
	for _, refusal := range call.Refusals() {
		status["refused"] = fmt.Sprint(refusal.Object.Kind.Kind, " ", refusal.Object.Namespace, "/", refusal.Object.Name, " ", refusal.Code, " ", refusal.Message)
	}
	return err
}

func request(call *pintle.Call, status map[string]any) error {
	set(call, "1Gi")
	spell := func(response *http.Response, err error) string {
		if err != nil {
			return err.Error()
		}
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	direct := call.HTTPClient(pintle.Route{}, time.Second)
	viaPod := call.HTTPClient(pintle.Route{Via: &corev1.Pod{ObjectMeta: named("db-0")}}, time.Second)
	status["answered"] = spell(direct.Get("https://api.example.com/health"))
	status["failed"] = spell(direct.Get("https://api.example.com/down"))
	status["forbidden"] = spell(direct.Get("https://other.example.com/"))
	status["posted"] = spell(viaPod.Post("http://db:8080/query", "text/plain", strings.NewReader("ping")))

	put, _ := http.NewRequest(http.MethodPut, "https://api.example.com/users/a", strings.NewReader("hello"))
	put.Header.Set("X-Probe", "yes")
	err := call.Effect("user", pintle.Route{Credentials: "kubeconfig"}, put)
	status["effect"] = spell(call.EffectResponse("user"))

	cluster := pintle.Cluster{Secret: "kubeconfig", Key: "value"}
	call.Send(cluster, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "sent", Namespace: "there"}})
	var nodes corev1.NodeList
	if call.ListRemote(cluster, &nodes, time.Second, pintle.MatchingLabels(map[string]string{"pool": "a"})) == nil {
		status["remote"] = nodes.Items[0].Name
	}
	return err
}

// stateful removes the Pods whose label says how.
func stateful(call *pintle.Call, size string) error {
	statefulSet := set(call, size)
	call.RecreateAroundPods(statefulSet)
	call.GrowClaims(statefulSet)
	var pods corev1.PodList
	err := call.List(&pods)
	for _, pod := range pods.Items {
		switch pod.Labels["go"] {
		case "evict":
			call.Evict(&pod)
		case "delete":
			call.DeletePod(&pod)
		}
	}
	return err
}

func set(call *pintle.Call, size string) *appsv1.StatefulSet {
	labels := map[string]string{"app": "db"}
	claim := corev1.PersistentVolumeClaim{ObjectMeta: named("data")}
	claim.Spec.StorageClassName = new("growing")
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	set := &appsv1.StatefulSet{ObjectMeta: named("db")}
	set.Spec.Selector, set.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "db", Image: "db"}}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	call.Apply(set)
	return set
}

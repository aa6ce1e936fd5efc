// Prints the health that Argo CD gives to the object on standard input, with the checks in a patch
// of its ConfigMap.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/argoproj/argo-cd/v2/util/lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func main() {
	var patch struct {
		Data map[string]string `json:"data"`
	}
	check(yaml.UnmarshalStrict(must(os.ReadFile(os.Args[1])), &patch))
	var object unstructured.Unstructured
	check(object.UnmarshalJSON(must(io.ReadAll(os.Stdin))))

	checks := lua.ResourceHealthOverrides{}
	for key, script := range patch.Data {
		kind := strings.Replace(strings.TrimPrefix(key, "resource.customizations.health."), "_", "/", 1)
		override := checks[kind]
		override.HealthLua = script
		checks[kind] = override
	}
	health := must(checks.GetResourceHealth(&object))
	if health == nil {
		log.Fatalf("there is no check for %s", object.GetKind())
	}
	fmt.Println(health.Status)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

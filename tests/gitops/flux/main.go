// Prints what Flux makes of the object on standard input: first by kstatus alone, and then with the
// health checks of a Kustomization.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/runtime/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func main() {
	var kustomization struct {
		Spec struct {
			Checks []kustomize.CustomHealthCheck `json:"healthCheckExprs"`
		} `json:"spec"`
	}
	check(yaml.Unmarshal(must(os.ReadFile(os.Args[1])), &kustomization))
	var object unstructured.Unstructured
	check(object.UnmarshalJSON(must(io.ReadAll(os.Stdin))))

	alone := must(status.Compute(&object)).Status
	checked := alone
	for _, custom := range kustomization.Spec.Checks {
		if custom.APIVersion == object.GetAPIVersion() && custom.Kind == object.GetKind() {
			evaluator := must(cel.NewStatusEvaluator(&custom.HealthCheckExpressions))
			// Flux goes on waiting after an error, such as that of an object with no status yet.
			checked = status.UnknownStatus
			if result, err := evaluator.Evaluate(context.Background(), &object); err == nil {
				checked = result.Status
			}
		}
	}
	fmt.Println(alone, checked)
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

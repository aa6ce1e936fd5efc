package pintle

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pintle.dev/pintle/internal/fields"
)

// FormerOperator is the operator that `pintle take-over` looks for.
type FormerOperator struct {
	// Name is as its users know it.
	Name string
	// Images are the last part of its image's repository, under each name that it is published by.
	Images []string
	// Selector is a label selector for its Deployment, to tell it from another with the same image.
	Selector string
	// KeepsRunning says that it has other work, so it is never stopped, and parents move by [Edit].
	KeepsRunning bool
	// OtherKinds keep it from being stopped for as long as there is an object of one of them.
	OtherKinds []Object
	// Plan turns its settings into the plugin's. The error says what of the operator cannot be read.
	Plan func(found Found) (Plan, error)
}

// Found is what `pintle take-over` has found in the cluster.
type Found struct {
	// Operator is the former operator's container, as it is deployed.
	Operator struct {
		Namespace string `json:"namespace"`
		Image     string `json:"image"`
		// Args are its command and arguments, with their variables expanded.
		Args []string `json:"args"`
		// Env has nil for a value that comes from a Secret, or from the running Pod.
		Env map[string]*string `json:"env"`
		// Files are the entries of the ConfigMaps that it mounts, by their absolute paths.
		Files map[string]string `json:"files"`
	} `json:"operator"`
	// Parents are all objects of the kinds that the plugin serves.
	Parents []struct {
		Object *unstructured.Unstructured `json:"object"`
		// Served is true if it has been the plugin's before.
		Served bool `json:"served"`
	} `json:"parents"`
}

// Plan is what carries over, and what stands in the way.
type Plan struct {
	// Config is a merge patch for the plugin's config.
	Config map[string]any `json:"config,omitempty"`
	// AdoptsUnowned says that the Plugin resource needs adoption.unowned.
	AdoptsUnowned bool `json:"adoptsUnowned,omitempty"`
	// NotCarried has each setting that has no counterpart.
	NotCarried []string `json:"notCarried,omitempty"`
	// Obstacles has each reason to leave the operator running, with what to do about it.
	Obstacles []string `json:"obstacles,omitempty"`
	// Notes are what else the user must know or do.
	Notes []string `json:"notes,omitempty"`
	Edits []Edit   `json:"edits,omitempty"`
}

// Edit is a change to one parent, made once the operator has stopped and before the plugin starts.
type Edit struct {
	// Parent is its index in [Found.Parents].
	Parent int `json:"parent"`
	// Annotations are taken off again by a hand-back.
	Annotations    map[string]string `json:"annotations,omitempty"`
	DropFinalizers []string          `json:"dropFinalizers,omitempty"`
	// HandsOver says that the edit moves the parent from an operator that keeps running.
	HandsOver bool `json:"handsOver,omitempty"`
}

func (e exports) PlanTakeOver(text []byte) ([]byte, error) {
	if e.plugin.FormerOperator == nil || e.plugin.FormerOperator.Plan == nil {
		return nil, errors.New("the plugin has no FormerOperator.Plan")
	}
	var found Found
	if _, err := fields.Decode(text, &found); err != nil {
		return nil, err
	}
	plan, err := e.plugin.FormerOperator.Plan(found)
	return marshal(plan), err
}

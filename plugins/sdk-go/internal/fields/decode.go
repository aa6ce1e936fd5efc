package fields

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kubejson "sigs.k8s.io/json"
)

// Decode fills what target points to, as the API server would. It returns the paths of the fields
// that the type lacks. Its error names the field.
func Decode(text []byte, target any) (unknown []string, err error) {
	strict, err := decode(text, target)
	if err != nil {
		tree, _ := Parse(text)
		return nil, blame(tree, reflect.TypeOf(target), "", err)
	}
	for _, fault := range strict {
		if field, ok := errors.AsType[kubejson.FieldError](fault); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, nil
}

func decode(text []byte, target any) (unknown []error, err error) {
	return kubejson.UnmarshalStrict(text, target, kubejson.DisallowUnknownFields)
}

// blame finds the innermost field that fails, as a type that reads itself does not say where it is.
func blame(tree any, t reflect.Type, path string, cause error) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	type part struct {
		path string
		tree any
		t    reflect.Type
	}
	var parts []part
	members, _ := tree.(map[string]any)
	items, _ := tree.([]any)
	switch shape := ShapeOf(t); {
	case shape.IsLeaf:
	case t.Kind() == reflect.Struct:
		for _, field := range shape.Fields {
			parts = append(parts, part{path + "." + field.Name, members[field.Name], field.Type})
		}
	case t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			parts = append(parts, part{path + "." + key, members[key], t.Elem()})
		}
	case t.Kind() == reflect.Slice:
		for i, item := range items {
			parts = append(parts, part{fmt.Sprintf("%s[%d]", path, i), item, t.Elem()})
		}
	}
	for _, part := range parts {
		text, _ := json.Marshal(part.tree)
		if _, err := decode(text, reflect.New(part.t).Interface()); err != nil && part.tree != nil {
			return blame(part.tree, part.t, part.path, err)
		}
	}
	if path == "" {
		return cause
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), cause)
}

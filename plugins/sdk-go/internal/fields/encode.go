// Package fields turns Go values into the JSON that Kubernetes should see, and edits of them into
// patches.
package fields

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Set encodes the fields that are set, whatever their tags say. A pointer to a zero value is set, and
// so is an item of a list or a map. Server-side apply claims every field that it is sent.
func Set(value any) any {
	return encode(reflect.ValueOf(value), true)
}

// Stored encodes as encoding/json does, but omitempty also leaves out a struct that is zero.
func Stored(value any) any {
	return encode(reflect.ValueOf(value), false)
}

// encode makes maps and slices, whose leaves are left for encoding/json.
func encode(value reflect.Value, dropsRequired bool) any {
	if !value.IsValid() {
		return nil
	}
	shape := ShapeOf(value.Type())
	switch kind := value.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Interface:
		return encode(value.Elem(), dropsRequired)
	case shape.IsLeaf:
		// Only a pointer has all the methods of a type.
		leaf := reflect.New(value.Type())
		leaf.Elem().Set(value)
		return leaf.Interface()
	case kind == reflect.Struct:
		members := map[string]any{}
		for _, field := range shape.Fields {
			member, err := value.FieldByIndexErr(field.Index)
			if err != nil || isUnset(member, field.isOptional, dropsRequired) {
				continue
			}
			members[field.Name] = encode(member, dropsRequired)
			if field.isQuoted {
				members[field.Name] = quoted{members[field.Name]}
			}
		}
		return members
	case kind == reflect.Map:
		members := make(map[string]any, value.Len())
		for key, member := range value.Seq2() {
			members[key.String()] = encode(member, dropsRequired)
		}
		return members
	case kind == reflect.Slice || kind == reflect.Array:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = encode(value.Index(i), dropsRequired)
		}
		return items
	}
	return value.Interface()
}

func isUnset(value reflect.Value, isOptional, dropsRequired bool) bool {
	switch value.Kind() {
	case reflect.Map, reflect.Slice:
		return value.IsNil() || isOptional && value.Len() == 0
	case reflect.Pointer, reflect.Interface:
		return value.IsNil()
	}
	return (isOptional || dropsRequired) && value.IsZero()
}

// quoted is a field with the option `string`.
type quoted struct{ value any }

func (q quoted) MarshalText() ([]byte, error) { return json.Marshal(q.value) }

// Shape is how a type is written in JSON.
type Shape struct {
	// IsLeaf is true of a type that writes itself, of bytes, and of a map whose keys are no strings.
	IsLeaf bool
	// Fields are a struct's, with those of the structs that it embeds.
	Fields []Field
}

// Field is a member of a JSON object.
type Field struct {
	Name  string
	Index []int
	Type  reflect.Type

	isOptional, isQuoted bool
}

var shapes sync.Map

// ShapeOf also works out the shapes of all the types within. A plugin does so before its snapshot.
func ShapeOf(t reflect.Type) *Shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*Shape)
	}
	pointer, kind := reflect.PointerTo(t), t.Kind()
	shape := &Shape{IsLeaf: pointer.Implements(reflect.TypeFor[json.Marshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 ||
		kind == reflect.Map && t.Key().Kind() != reflect.String}
	if kind == reflect.Struct && !shape.IsLeaf {
		shape.Fields = fieldsOf(t, nil)
	}
	shapes.Store(t, shape)
	for _, field := range shape.Fields {
		ShapeOf(field.Type)
	}
	if kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		ShapeOf(t.Elem())
	}
	return shape
}

func fieldsOf(t reflect.Type, parent []int) []Field {
	var own, promoted []Field
	for i := range t.NumField() {
		field, index := t.Field(i), append(slices.Clone(parent), i)
		tag, inner := strings.Split(field.Tag.Get("json"), ","), field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case field.Anonymous && tag[0] == "" && inner.Kind() == reflect.Struct:
			promoted = append(promoted, fieldsOf(inner, index)...)
		case field.IsExported() && field.Tag.Get("json") != "-":
			if tag[0] == "" {
				tag[0] = field.Name
			}
			isOptional := slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero")
			own = append(own, Field{tag[0], index, field.Type, isOptional, slices.Contains(tag[1:], "string")})
		}
	}
	for _, field := range promoted {
		if !slices.ContainsFunc(own, func(other Field) bool { return other.Name == field.Name }) {
			own = append(own, field)
		}
	}
	return own
}

package pintle

import (
	"reflect"
	"slices"

	"pintle.dev/pintle/internal/fields"
)

// Config fills a struct of the type of [Plugin.Config]. A field that the Plugin resource leaves out has
// the value that it has there, so that is where the defaults go.
func (r *Reader) Config(into any) {
	must(r.plugin.decodeConfig(r.observed.Config(), into))
}

func (p *Plugin) decodeConfig(config []byte, into any) (unknown []string, err error) {
	if reflect.TypeOf(into) != reflect.TypeOf(p.Config) {
		panic("Config takes a pointer of the same type as Plugin.Config")
	}
	// Decoding one over the other would mix the items of their lists.
	merged := fields.Rebase(must(fields.Tree(p.Config)), nil, must(fields.Parse(config)))
	reflect.ValueOf(into).Elem().SetZero()
	return fields.Decode(marshal(merged), into)
}

func (e exports) CheckConfig(config []byte) (faults []string) {
	if e.plugin.Config == nil {
		return nil
	}
	settings := reflect.New(reflect.TypeOf(e.plugin.Config).Elem()).Interface()
	unknown, err := e.plugin.decodeConfig(config, settings)
	if validator, ok := settings.(interface{ Validate() error }); ok && err == nil {
		err = validator.Validate()
	}
	for _, path := range unknown {
		faults = append(faults, unknownField(path).Error())
	}
	return append(faults, messages(err)...)
}

// schemaOf leaves a type that reads itself, or that holds itself, for CheckConfig to check.
func schemaOf(t reflect.Type, within []reflect.Type) map[string]any {
	shape, kind := fields.ShapeOf(t), t.Kind()
	inner := func(inner reflect.Type) map[string]any { return schemaOf(inner, append(slices.Clone(within), t)) }
	switch {
	case shape.IsLeaf || slices.Contains(within, t):
	case kind == reflect.Pointer:
		return inner(t.Elem())
	case kind == reflect.Struct:
		properties := map[string]any{}
		for _, field := range shape.Fields {
			properties[field.Name] = inner(field.Type)
		}
		return map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	case kind == reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": inner(t.Elem())}
	case kind == reflect.Slice:
		return map[string]any{"type": "array", "items": inner(t.Elem())}
	case kind == reflect.String:
		return map[string]any{"type": "string"}
	case kind == reflect.Bool:
		return map[string]any{"type": "boolean"}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return map[string]any{"type": "integer"}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return map[string]any{"type": "number"}
	}
	return map[string]any{}
}

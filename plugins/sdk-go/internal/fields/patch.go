package fields

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// Parse reads JSON as maps and slices, with every number as it is written.
func Parse(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	err := decoder.Decode(&tree)
	return tree, err
}

// Tree is a copy of a value as Parse would give it, in the form of Stored.
func Tree(value any) (any, error) {
	text, err := Stored(value)
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// Rebase makes in original the edit that turned before into after. Those two are what a Go type has
// kept of original, so all that the type does not know, or spells differently, stays as it was.
func Rebase(original, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return original
	}
	switch after := after.(type) {
	case map[string]any:
		original, _ := original.(map[string]any)
		before, _ := before.(map[string]any)
		merged := map[string]any{}
		maps.Copy(merged, original)
		for key := range before {
			if _, stays := after[key]; !stays {
				delete(merged, key)
			}
		}
		for key, member := range after {
			if former, was := before[key]; !was || !reflect.DeepEqual(former, member) {
				merged[key] = Rebase(original[key], former, member)
			}
		}
		return merged
	case []any:
		original, _ := original.([]any)
		before, _ := before.([]any)
		merged := slices.Clone(after)
		for i := range after {
			if j := formerPlace(before, after, i); j >= 0 && j < len(original) {
				merged[i] = Rebase(original[j], before[j], after[i])
			}
		}
		return merged
	}
	return after
}

// formerPlace is where an item of after stood in before, or -1 if it is new.
func formerPlace(before, after []any, i int) int {
	name := func(item any) string {
		members, _ := item.(map[string]any)
		name, _ := members["name"].(string)
		return name
	}
	isSame := func(item any) bool { return reflect.DeepEqual(item, after[i]) }
	isNamesake := func(item any) bool { return name(item) == name(after[i]) }
	inPlace := len(before) == len(after)
	switch {
	case inPlace && isSame(before[i]):
		return i
	case slices.ContainsFunc(before, isSame):
		return slices.IndexFunc(before, isSame)
	case inPlace && isNamesake(before[i]):
		return i
	case name(after[i]) != "":
		return slices.IndexFunc(before, isNamesake)
	}
	return -1
}

// MergePatch turns before into after. With whole, it also repeats what has not changed.
func MergePatch(before, after any, whole bool) any {
	old, _ := before.(map[string]any)
	members, isMap := after.(map[string]any)
	if !isMap {
		return after
	}
	patch := map[string]any{}
	for key := range old {
		if _, stays := members[key]; !stays {
			patch[key] = nil
		}
	}
	for key, member := range members {
		if whole || !reflect.DeepEqual(old[key], member) {
			patch[key] = MergePatch(old[key], member, whole)
		}
	}
	return patch
}

package train

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rgat/rgat/internal/bench"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// jsonKeys lists the keys that a type can write, with those of the objects inside it.
func jsonKeys(t reflect.Type, prefix string) (keys []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous {
			keys = append(keys, jsonKeys(field.Type, prefix)...)
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if isForFilesOnly := key == "format_version" || key == "curves"; key != "" && key != "-" && !isForFilesOnly {
			keys = append(append(keys, prefix+key), jsonKeys(field.Type, prefix+key+".")...)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestPublicResultsHaveTheKeysOfTheInternalOnes(t *testing.T) {
	for public, internal := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[Result]():    reflect.TypeFor[rundir.Result](),
		reflect.TypeFor[Benchmark](): reflect.TypeFor[bench.Rates](),
	} {
		if diff := cmp.Diff(jsonKeys(internal, ""), jsonKeys(public, "")); diff != "" {
			t.Errorf("%v differs from %v:\n%s", public, internal, diff)
		}
	}
}

func TestOptionsHaveEverySettingAndNoOther(t *testing.T) {
	if diff := cmp.Diff(settings.ValuesOf(settings.Defaults()), settings.ValuesOf(DefaultOptions())); diff != "" {
		t.Error(diff)
	}
	for field := range settings.Fields(Options{}) {
		if field.Tag.Get("help") == "" {
			t.Errorf("--%s has no help", field.Name)
		}
	}
}

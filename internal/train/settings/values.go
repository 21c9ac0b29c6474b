package settings

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Values are some settings as they would be typed, by flag.
type Values map[string]string

// ValuesOf returns every setting in the groups, which are structs such as Spec or Memory.
func ValuesOf(groups ...any) Values {
	values := Values{}
	for _, group := range groups {
		for field := range Fields(group) {
			values[field.Name] = field.String()
		}
	}
	return values
}

// Without returns a copy that lacks the settings of the groups.
func (v Values) Without(groups ...any) Values {
	rest := maps.Clone(v)
	for name := range ValuesOf(groups...) {
		delete(rest, name)
	}
	return rest
}

// Only returns a copy with just these settings.
func (v Values) Only(flags ...string) Values {
	some := maps.Clone(v)
	maps.DeleteFunc(some, func(flag, _ string) bool { return !slices.Contains(flags, flag) })
	return some
}

// Overlay returns the values of both, with those on top where they have the same flag or an alternative to it.
func Overlay(below, top Values) Values {
	merged := Values{}
	maps.Copy(merged, below)
	for chosen := range Fields(Settings{}) {
		if text := top[chosen.Name]; text == "" || text == "false" || chosen.Tag.Get("either") == "" {
			continue
		}
		for other := range Fields(Settings{}) {
			if other.Tag.Get("either") == chosen.Tag.Get("either") {
				delete(merged, other.Name)
			}
		}
	}
	maps.Copy(merged, top)
	return merged
}

// Apply sets the fields of a struct that have a value.
func (v Values) Apply(group any) error {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		field, exists := Lookup(group, name)
		if !exists {
			return fmt.Errorf("there is no setting %.80q", name)
		}
		if err := field.Set(v[name]); err != nil {
			return fmt.Errorf("--%s is %.80q; %w", name, v[name], err)
		}
	}
	return nil
}

// YAML returns a config file with the values that are not empty.
func (v Values) YAML() ([]byte, error) {
	file := yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] != "" {
			file.Content = append(file.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{Kind: yaml.ScalarNode, Value: v[name]})
		}
	}
	return yaml.Marshal(&file)
}

// Difference is a setting in which two groups differ.
type Difference struct{ Flag, Want, Got string }

// Compare lists the differences between two groups of the same type.
func Compare[G any](want, got G) (differences []Difference) {
	wanted := ValuesOf(want)
	for field := range Fields(got) {
		if text := field.String(); text != wanted[field.Name] {
			differences = append(differences, Difference{field.Name, orNone(wanted[field.Name]), orNone(text)})
		}
	}
	return differences
}

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return text
}

// DepartsFrom lists how a Spec, or a group of it, differs from the one that some rules require, beside what they leave free.
func DepartsFrom[G any](required, got G) (reasons []string) {
	for _, d := range Compare(required, got) {
		if field, _ := Lookup(got, d.Flag); !field.is(roleTunable) {
			reasons = append(reasons, fmt.Sprintf("--%s is %s, not %s", d.Flag, d.Got, d.Want))
		}
	}
	return reasons
}

// Shared returns the settings that every machine of a job must have alike. Only the first reads the files that Spec names.
func (s Settings) Shared() Values {
	shared, spec := Values{}, ValuesOf(s.Spec)
	for field := range Fields(s) {
		if _, inSpec := spec[field.Name]; inSpec && !field.is(rolePath) || field.is(roleShared) {
			shared[field.Name] = field.String()
		}
	}
	return shared
}

// Storable returns the settings that start the same run anew, from any working folder.
func (s Settings) Storable() Settings {
	for field := range Fields(&s) {
		if field.is(roleUnstored) {
			field.Value.SetZero()
		} else if field.is(rolePath) && !field.Value.IsZero() {
			field.Value.SetString(Absolute(field.String()))
		}
	}
	if s.GlobalBatchSize > 0 {
		s.TrainBatchSize = 0 // it follows from the number of ranks
	}
	return s
}

// Absolute leaves a path as it is if it is empty, or the working folder is unknown.
func Absolute(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return absolute
	}
	return path
}

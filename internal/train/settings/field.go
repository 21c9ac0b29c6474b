package settings

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Field is one setting in a struct, which is read and written as the text of its flag.
type Field struct {
	Name  string
	Tag   reflect.StructTag
	Value reflect.Value
}

// Fields visits those with a yaml name, in the order of their declaration. To set them, pass a pointer.
func Fields(group any) iter.Seq[Field] {
	value := reflect.Indirect(reflect.ValueOf(group))
	return func(yield func(Field) bool) {
		for _, field := range declaredIn(value.Type()) {
			if !yield(Field{field.Name, field.Tag, value.FieldByIndex(field.Index)}) {
				return
			}
		}
	}
}

// declared caches declaredIn, which every command calls for each of its flags.
var declared sync.Map

// declaredIn returns a struct's fields under their yaml names.
func declaredIn(group reflect.Type) (fields []reflect.StructField) {
	if known, isKnown := declared.Load(group); isKnown {
		return known.([]reflect.StructField)
	}
	for _, field := range reflect.VisibleFields(group) {
		if field.Name, _, _ = strings.Cut(field.Tag.Get("yaml"), ","); field.Name != "" && field.Name != "-" {
			fields = append(fields, field)
		}
	}
	declared.Store(group, fields)
	return fields
}

// Lookup finds a field by its flag.
func Lookup(group any, flag string) (Field, bool) {
	for field := range Fields(group) {
		if field.Name == flag {
			return field, true
		}
	}
	return Field{}, false
}

// lists tells whether a tag has a word among those that its spaces separate.
func (f Field) lists(tag, word string) bool {
	return slices.Contains(strings.Fields(f.Tag.Get(tag)), word)
}

// IsFor tells whether a command takes a field of the public options, by its tag "for".
func (f Field) IsFor(command string) bool {
	return command == "train" || f.lists("for", command) || UsesWeights(command) && f.lists("for", "use")
}

// UsesWeights tells whether a command runs a model that is trained already.
func UsesWeights(command string) bool {
	return slices.Contains([]string{"evaluate", "predict", "infer", "serve", "explain"}, command)
}

func (f Field) is(role string) bool { return f.lists("is", role) }

// String is empty for a nil value.
func (f Field) String() string {
	value := reflect.Indirect(f.Value)
	switch value.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Slice:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ",")
	default:
		return fmt.Sprint(value)
	}
}

// Set is the reverse of String.
func (f Field) Set(text string) error { return parseInto(f.Value, text) }

func parseInto(into reflect.Value, text string) error {
	kind := into.Kind()
	if text == "" && (kind == reflect.Pointer || kind == reflect.Slice) {
		into.SetZero()
		return nil
	}
	switch kind {
	case reflect.String:
		into.SetString(text)
	case reflect.Bool:
		on, err := strconv.ParseBool(text)
		if err != nil && (text == "" || yaml.Unmarshal([]byte(text), &on) != nil) { // yes, no, on and off
			return errors.New("give 0 or 1")
		}
		into.SetBool(on)
	case reflect.Int, reflect.Int64:
		number, err := ParseInt(text)
		into.SetInt(number)
		return err
	case reflect.Float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return errors.New("give a number")
		}
		into.SetFloat(number)
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return parseInto(into.Elem(), text)
	case reflect.Slice:
		items := strings.Split(strings.Trim(text, "[] "), ",")
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			if parseInto(into.Index(i), strings.TrimSpace(item)) != nil {
				return errors.New("give whole numbers between commas, such as 15,10,5")
			}
		}
	default:
		panic(fmt.Sprint("settings: no flag can hold a ", into.Type()))
	}
	return nil
}

// ParseInt reads 010 as ten, since job scripts pad their ranks, and accepts 1e4.
func ParseInt(text string) (int64, error) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		return 0, errors.New("give a whole number")
	}
	return int64(number), nil
}

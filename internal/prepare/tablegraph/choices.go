package tablegraph

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// ChoicesFile, in a data set's folder, is a file for --columns that holds the choices that were made.
const ChoicesFile = "columns.yaml"

// Beside the encoders' kinds, a column may be one of these.
const (
	idKind   encode.Kind = "id"
	linkKind encode.Kind = "link"
)

var allKinds = append(slices.Clone(encode.Kinds), idKind, linkKind)

// Choices is a file of --columns. The zero value has none.
type Choices struct {
	path    string
	digest  [sha256.Size]byte
	entries map[column]choice
	// keeps has the lines that keep relations which copy the label.
	keeps map[string]int
}

// keepWord follows the name of such a relation.
const keepWord = "keep"

// column is one of a type's table, or of any table if the type is empty.
type column struct{ typeName, name string }

type choice struct {
	encode.Choice
	column
	to, relation string
	line         int
}

func (c Choices) of(typeName, name string) choice {
	if own, found := c.entries[column{typeName, name}]; found {
		return own
	}
	return c.entries[column{"", name}]
}

// ReadChoices reads a file of --columns.
func ReadChoices(path string) (Choices, error) {
	const mostBytes = 16 << 20
	text, err := atomicfile.ReadSmall(path, mostBytes)
	if err != nil {
		return Choices{}, fmt.Errorf("--columns: %w", err)
	}
	return parseChoices(path, text)
}

func parseChoices(path string, text []byte) (Choices, error) {
	c := Choices{path: path, digest: sha256.Sum256(text), entries: map[column]choice{}, keeps: map[string]int{}}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 {
		return c, nil
	}
	return c, c.addAll("", document.Content[0])
}

func (c Choices) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", c.path, line, fmt.Errorf(format, args...))
}

// addAll takes a type's columns, or at the top the types, and columns of any table.
func (c Choices) addAll(typeName string, entries *yaml.Node) error {
	if entries.Kind != yaml.MappingNode {
		return c.errorf(entries.Line, `write a node type, and below it an indented "column: kind" for each column`)
	}
	for pair := range slices.Chunk(entries.Content, 2) {
		name, value := pair[0], pair[1]
		var err error
		switch {
		case typeName == "" && value.Value == keepWord:
			c.keeps[name.Value] = name.Line
		case typeName == "" && value.Kind == yaml.MappingNode && name.Value != "" && !isSettings(value):
			err = c.addAll(name.Value, value)
		default:
			err = c.add(choice{column: column{typeName, schema.Key(name.Value)}, line: name.Line}, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isSettings tells {kind: list, …} from a type that has a column "kind" by its braces.
func isSettings(mapping *yaml.Node) bool {
	return mapping.Style == yaml.FlowStyle && slices.ContainsFunc(mapping.Content, func(n *yaml.Node) bool { return n.Value == "kind" })
}

func (c Choices) add(entry choice, value *yaml.Node) error {
	if other, isSecond := c.entries[entry.column]; isSecond {
		return c.errorf(entry.line, "the column %.40q is also on line %d; keep one", entry.name, other.line)
	}
	settings := value.Content
	if value.Kind != yaml.MappingNode {
		settings = []*yaml.Node{{Value: "kind", Line: entry.line}, value}
	}
	for pair := range slices.Chunk(settings, 2) {
		if err := entry.set(pair[0].Value, pair[1]); err != nil {
			return c.errorf(pair[0].Line, "%w", err)
		}
	}
	if entry.Kind == "" || (entry.Kind == linkKind) != (entry.to != "") {
		return c.errorf(entry.line, "give a kind, and for a link alone its type, as in {kind: link, to: actor}")
	}
	c.entries[entry.column] = entry
	return nil
}

func (c *choice) set(setting string, node *yaml.Node) error {
	switch value := node.Value; setting {
	case "kind":
		c.Kind = encode.Kind(strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(value)))
		if c.Kind == "skip" {
			c.Kind = encode.LeftOut
		}
		if !slices.Contains(allKinds, c.Kind) {
			return fmt.Errorf("%.40q is no kind; the kinds are %q", value, allKinds)
		}
	case "to":
		c.to = value
		return graph.CheckName(value)
	case "relation":
		c.relation = value
		return graph.CheckName(value)
	case "separator":
		c.Separator = &value
	case "decimal":
		c.Decimal = value
		if value != "." && value != "," {
			return fmt.Errorf(`decimal must be "." or ",", not %.40q`, value)
		}
	case "day_first":
		if node.Kind != yaml.ScalarNode || node.Decode(&c.DayFirst) != nil {
			return fmt.Errorf("day_first must be true or false, not %.40q", value)
		}
	case "width":
		c.Width, _ = strconv.Atoi(value)
		if c.Width < 1 || c.Width > encode.MaxWidth {
			return fmt.Errorf("width must be from 1 to %d, not %.40q", encode.MaxWidth, value)
		}
	default:
		return fmt.Errorf("%.40q is no setting; a column has kind, to, relation, separator, decimal, day_first and width", setting)
	}
	return nil
}

// check refuses the first entry that names no column, or one that is the label or a mask.
func (c Choices) check(all []*nodeTable, edges []File) error {
	for _, name := range slices.Sorted(maps.Keys(c.keeps)) {
		if !slices.ContainsFunc(edges, func(f File) bool { return f.Name() == name }) {
			return c.errorf(c.keeps[name], "there is no table of edges %.80q to keep; to keep a column, give it a kind", name)
		}
	}
	if len(c.entries) == 0 {
		return nil
	}
	var types, names []string
	places := map[column]bool{} // true where a kind can be chosen
	for _, t := range all {
		name, split := t.of.name, t.split.columns()
		types, names = append(types, name), append(names, t.keys...)
		for at, key := range t.keys {
			own := c.of(name, key)
			isFree := t.stored == nil || (at != t.label || own.Decimal != "") && !slices.Contains(split, at) && (at != t.id || own.Kind == idKind)
			places[column{name, key}] = isFree
			places[column{"", key}] = places[column{"", key}] || isFree
		}
	}
	for _, entry := range slices.SortedFunc(maps.Values(c.entries), func(a, b choice) int { return a.line - b.line }) {
		switch isFree, exists := places[entry.column]; {
		case entry.typeName != "" && !slices.Contains(types, entry.typeName):
			return c.errorf(entry.line, "this is under %.40q, but the tables of nodes are %s", entry.typeName, schema.Listed(types))
		case !exists:
			return c.errorf(entry.line, "%s has no column %.40q%s",
				cmp.Or(entry.typeName, "the folder"), entry.name, hint(entry.name, names))
		case !isFree:
			return c.errorf(entry.line, "the column %.40q holds the ids, the labels or a mask, and cannot be %s; remove the line",
				entry.name, entry.Kind)
		}
	}
	return nil
}

func hint(typed string, names []string) string {
	const longest, mostSlips = 100, 2
	for _, name := range names {
		if name != typed && max(len(typed), len(name)) <= longest && levenshtein.ComputeDistance(typed, name) <= mostSlips {
			return fmt.Sprintf("; is it %.40q?", name)
		}
	}
	return ""
}

const choicesIntroduction = `# What each column was taken for. To choose otherwise, edit a copy and give it to import's --columns.
# The kinds: number, category, list, text, date, as is, left out, id, link. Some take settings:
#   {kind: number, decimal: ","}     {kind: date, day_first: true}    {kind: list, separator: ";"}
#   {kind: text, width: 500}         {kind: link, to: actor, relation: cast, separator: ""}
`

var plainName = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

func (b *builder) choicesText() []byte {
	text := bytes.NewBufferString(choicesIntroduction)
	for _, name := range slices.Sorted(maps.Keys(b.Choices.keeps)) {
		fmt.Fprintf(text, "%s: %s\n", name, keepWord)
	}
	for _, t := range b.tables {
		line := func(at int, value, note string) {
			const longestPlainKey = 1000 // of YAML
			name := t.name(at)
			if !plainName.MatchString(name) {
				name = strconv.Quote(name)
			}
			if len(name) > longestPlainKey {
				name = "? " + name + "\n  "
			}
			fmt.Fprintln(text, strings.TrimSuffix(fmt.Sprintf("  %s: %s  # %s", name, value, note), "  # "))
		}
		if t.id >= 0 || len(t.features)+len(t.stored.Links) > 0 {
			fmt.Fprintf(text, "%s:\n", t.of.name)
		}
		if t.id >= 0 {
			line(t.id, string(idKind), "")
		}
		for _, f := range t.features {
			chosen := b.Choices.of(t.of.name, f.Name)
			if f.Kind == encode.Number {
				chosen.Width = len(f.Values)
			}
			line(f.at, chosen.spell(f.Kind), f.Note())
		}
		for _, l := range t.stored.Links {
			if at := t.find(is(l.Column)); at != t.id {
				line(at, fmt.Sprintf("{kind: link, to: %s, relation: %s, separator: %q}", l.To, l.Relation, l.Separator), "")
			}
		}
	}
	return text.Bytes()
}

// spell writes a kind with the settings that the user gave.
func (c choice) spell(kind encode.Kind) string {
	var settings string
	if c.Separator != nil {
		settings += fmt.Sprintf(", separator: %q", *c.Separator)
	}
	if c.Decimal != "" {
		settings += fmt.Sprintf(", decimal: %q", c.Decimal)
	}
	if c.DayFirst != nil {
		settings += fmt.Sprint(", day_first: ", *c.DayFirst)
	}
	if c.Width > 0 {
		settings += fmt.Sprint(", width: ", c.Width)
	}
	if settings == "" {
		return string(kind)
	}
	return fmt.Sprintf("{kind: %s%s}", kind, settings)
}

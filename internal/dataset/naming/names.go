// Package naming reads what the tables that a data set was imported from call its nodes, classes and features.
package naming

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
)

// In a type's folder, line i of these has the name of node i, and of class i.
const (
	NodeIDsFile    = "node_ids.txt"
	ClassNamesFile = "class_names.txt"
)

// Names are what a data set's tables call the nodes of one type, and their classes. The zero value
// calls each by its number.
type Names struct {
	of             graph.NodeType
	nodes, classes []string
}

// ReadNames looks in a data set's folder, which need have none.
func ReadNames(root string, of graph.NodeType) (Names, error) {
	path := filepath.Join(root, of.Name, NodeIDsFile)
	nodes, err := readLines(path)
	if err != nil {
		return Names{}, err
	}
	if nodes != nil && len(nodes) != of.Count {
		return Names{}, fmt.Errorf("%s has %d ids, but %s has %d nodes; import the tables again", path, len(nodes), of.Name, of.Count)
	}
	classes, err := readLines(filepath.Join(root, of.Name, ClassNamesFile))
	return Names{of, nodes, classes}, err
}

func readLines(path string) (lines []string, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	lines = slices.Grow(lines, bytes.Count(text, []byte("\n")))
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, err
}

// WithClasses returns names whose classes are the given ones, or numbers for nil.
func (n Names) WithClasses(classes []string) Names {
	n.classes = classes
	return n
}

// WithNodes returns names for more nodes, which follow the present ones.
func (n Names) WithNodes(ids []string) Names {
	n.nodes, n.of.Count = slices.Concat(n.nodes, ids), n.of.Count+len(ids)
	return n
}

// HasIDs is false if the nodes are known only by their numbers.
func (n Names) HasIDs() bool { return n.nodes != nil }

// Numbers finds a node by its id.
func (n Names) Numbers() map[string]int32 {
	numbers := make(map[string]int32, len(n.nodes))
	for number, id := range n.nodes {
		numbers[id] = int32(number)
	}
	return numbers
}

// Node returns a node's id.
func (n Names) Node(number int) string { return nameOrNumber(n.nodes, number) }

// Class returns a class's label.
func (n Names) Class(number int) string { return nameOrNumber(n.classes, number) }

func nameOrNumber(names []string, number int) string {
	if number < len(names) {
		return names[number]
	}
	return strconv.Itoa(number)
}

// AreIn reports whether a file of seeds holds names: any text does, if the nodes have them.
func (n Names) AreIn(path string) bool {
	return n.nodes != nil && filepath.Ext(path) != ".npy" && filepath.Ext(path) != ".pt"
}

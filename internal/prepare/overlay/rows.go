// Package overlay lays new rows and edges over a stored graph, which it never changes. The result has the
// features, lists and times that an import of all the tables with the same encoders would give.
//
// Joining copies only the lists that change, so its cost grows with the new rows' neighbourhoods.
// Any number of joins may run at once, and none sees another's rows.
package overlay

import (
	"github.com/rgat/rgat/internal/format/array"
)

// Rows are new tables, encoded. They name nodes by id, and so depend on no graph's numbers.
type Rows struct {
	Encoding
	Types     []Nodes
	Relations []Edges
	// Labels has a row for each listed node of the target type, as a data set stores them. It may be empty.
	Labels array.Array
	// Split lists the training, validation and test rows among those, if their table says so.
	Split [3][]int64
}

// Encoding says what the numbers of rows mean.
type Encoding struct {
	// Features is a checksum of the features' names, which include their encoders' fits.
	Features string `json:"features"`
	// Classes end with any that only these rows have.
	Classes []string `json:"classes,omitempty"`
}

// Nodes are those of one type that the new tables mention.
type Nodes struct {
	Name string
	// IDs begins with the Listed rows of the type's table. The others are only named by keys or edges.
	IDs    []string
	Listed int
	// Features and Times are those of the listed rows. Each is empty if the table gives none.
	Features array.Sparse
	Times    []int64
}

// Edges are the new edges of a stored relation.
type Edges struct {
	// Name is <src>__<relation>__<dst>.
	Name string
	// Pairs has each edge's source and destination, as places in their types' IDs.
	Pairs []int64
	// Times is empty unless the edges have times of their own.
	Times []int64
}

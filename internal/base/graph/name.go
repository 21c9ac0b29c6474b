package graph

import (
	"fmt"
	"regexp"
)

// validName keeps a name whole in a folder's name, where "__" separates it from others, and in a tensor's.
// DGL's own, _N and _E, begin with a _.
var validName = regexp.MustCompile(`^_?[\pL\pN]+([-_ ][\pL\pN]+)*$`)

// CheckName refuses what cannot name a node type or a relation.
func CheckName(name string) error {
	const maxBytes = 80
	if !validName.MatchString(name) || len(name) > maxBytes || name == "CSC" || name == "CSR" {
		return fmt.Errorf("%.100q cannot name a folder of the data set; use up to %d letters and digits, with single _ or - between them",
			name, maxBytes)
	}
	return nil
}

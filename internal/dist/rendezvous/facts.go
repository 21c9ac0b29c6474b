package rendezvous

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/dist/peers"
)

const mostNamed = 6

// compare names the facts in which the first node that differs from node 0 does so.
func compare(facts [][]peers.Fact, name func(int) string) error {
	for other := 1; other < len(facts); other++ {
		var differences []string
		for _, fact := range slices.Concat(facts[0], facts[other]) {
			first, second := describe(facts[0], fact.Name), describe(facts[other], fact.Name)
			line := fmt.Sprintf("%s is %s on %s, but %s on %s", fact.Name, first, name(0), second, name(other))
			if first != second && !slices.Contains(differences, line) {
				differences = append(differences, line)
			}
		}
		if len(differences) > 0 {
			return fmt.Errorf("the nodes differ: %s.\nEvery node needs the same version, settings and data", abridge(differences, ";\n"))
		}
	}
	return nil
}

func describe(facts []peers.Fact, name string) string {
	for _, fact := range facts {
		if fact.Name == name {
			return fmt.Sprintf("%q", fact.Value)
		}
	}
	return "absent"
}

func abridge(items []string, separator string) string {
	if len(items) > mostNamed {
		items = append(items[:mostNamed:mostNamed], fmt.Sprintf("and %d more", len(items)-mostNamed))
	}
	return strings.Join(items, separator)
}

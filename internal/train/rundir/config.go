package rundir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rgat/rgat/internal/train/settings"
)

const (
	configVersion = 2
	// maxConfigBytes is far above any list of flags.
	maxConfigBytes = 1 << 20
)

// Config is a YAML file with flags' names as keys: a run's config.yaml, or one that a user has written.
type Config struct {
	Values settings.Values
	// Lines has each key's line, and Lists the keys whose value is a sequence.
	Lines map[string]int
	Lists map[string]bool
	// IsOfRun says that a run wrote the file, and then Record is filled in as far as that release did.
	IsOfRun bool
	Record
}

// Record is what a run notes beside its settings.
type Record struct {
	FormatVersion int  `yaml:"format_version"`
	TrainedOnGPU  bool `yaml:"trained_on_gpu"`
	TrainedRanks  int  `yaml:"trained_ranks"`
}

// EncodeConfig returns the config.yaml that repeats a run.
func EncodeConfig(s settings.Settings, onGPU bool, ranks int) ([]byte, error) {
	return yaml.Marshal(struct {
		Record   Record            `yaml:",inline"`
		Settings settings.Settings `yaml:",inline"`
	}{Record{configVersion, onGPU, ranks}, s.Storable()})
}

// ReadConfig returns the config in a run's folder, or nil if there is none.
func ReadConfig(dir string) (*Config, error) {
	path := filepath.Join(dir, ConfigFile)
	file, err := os.Open(path)
	if err != nil {
		return nil, unlessMissing(err)
	}
	defer file.Close()
	config, err := ParseConfig(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Base is what a run passes on to a command that takes it up: everything but the way in which it was launched.
func (c *Config) Base() settings.Base {
	return settings.Base{Stored: c.Values.Without(settings.Cluster{}), StoredOnGPU: c.TrainedOnGPU}
}

// ParseConfig reads the values as they would be typed. It leaves out those that are null.
func ParseConfig(file io.Reader) (*Config, error) {
	root, err := onlyMapping(file)
	if err != nil {
		return nil, err
	}
	c := &Config{Values: settings.Values{}, Lines: map[string]int{}, Lists: map[string]bool{}}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		name := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(key.Value, "--")), "-", "_")
		if earlier, repeated := c.Lines[name]; repeated {
			return nil, fmt.Errorf("line %d: %.80s was already set in line %d", key.Line, name, earlier)
		}
		c.Lines[name] = key.Line
		if err := c.add(name, value); err != nil {
			return nil, fmt.Errorf("line %d: %.80s: %w", key.Line, name, err)
		}
	}
	if c.FormatVersion > configVersion {
		return nil, fmt.Errorf("the file has format version %d, and this rgat reads up to %d; use a newer rgat", c.FormatVersion, configVersion)
	}
	c.IsOfRun = c.FormatVersion > 0
	return c, upgrade(c)
}

func (c *Config) add(name string, value *yaml.Node) error {
	if field, isRecord := settings.Lookup(&c.Record, name); isRecord {
		return field.Set(value.Value)
	}
	switch {
	case value.Tag == "!!null":
	case name == "clear_caches_command":
		return fmt.Errorf("a config file may not name a command to run; give --%s as a flag", name)
	case value.Kind == yaml.ScalarNode:
		c.Values[name] = value.Value
	case value.Kind == yaml.SequenceNode:
		var items []string
		for _, item := range value.Content {
			items = append(items, item.Value)
		}
		c.Values[name], c.Lists[name] = strings.Join(items, ","), true
	default:
		return errors.New("expected one value")
	}
	return nil
}

// onlyMapping returns the file's one mapping, which may be empty.
func onlyMapping(file io.Reader) (*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigBytes {
		return nil, errors.New("the file is over 1 MiB, so it is no config")
	}
	root := new(yaml.Node)
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected lines such as \"epochs: 2\"", document.Content[0].Line)
		case root.Kind != 0:
			return nil, fmt.Errorf("line %d: a second document begins; remove the --- between the settings", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

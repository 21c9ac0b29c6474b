// Package train has one function and one options struct for each command that samples or runs the model.
// The work is done in internal/train, which docs/dev/architecture.md walks through.
//
// Start from [DefaultOptions]: the zero [Options] are refused. Errors name a setting by its flag,
// which is the field's yaml name. Package [github.com/rgat/rgat/data] prepares the data sets.
package train

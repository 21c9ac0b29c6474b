package device

// LossKind is how a PointwiseLoss compares an output x with its target y.
type LossKind uint8

// The kinds are PyTorch's binary_cross_entropy_with_logits, l1_loss and mse_loss.
const (
	BinaryCrossEntropy LossKind = iota // log(1 + exp(x)) - x·y
	AbsoluteError                      // |x - y|, whose gradient is 0 where they are equal
	SquaredError                       // (x - y)²
)

// PointwiseLoss is the sum of a loss over all outputs, fused with its gradient.
type PointwiseLoss struct {
	Kind             LossKind
	Outputs, Targets Matrix // [seeds, outputs], Float32, without indices
	// Weight multiplies the loss and the gradient.
	Weight float32
	// Totals is like a Loss's, with a count of 0.
	Totals   Buffer
	Gradient Matrix // like Outputs, of the compute type; absent in evaluation
}

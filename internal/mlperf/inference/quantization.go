package inference

import "fmt"

// QuantizationMethod describes --precision int8 for weights of 7 or 8 bits. The closed division allows any reproducible,
// purely mathematical quantisation that uses only the weights and the calibration set, if the method is published.
// It forbids retraining, and statistics of the accuracy or performance sets. This method needs no data at all.
func QuantizationMethod(weightBits int) string {
	return fmt.Sprintf(quantizationMethod, weightBits, 1<<(weightBits-1)-1)
}

const quantizationMethod = `# Quantisation

No calibration data is used, and nothing is retrained. No statistic of any data set is stored.

The projections of every layer and the linear head multiply in integers, if they have at least 64 inputs and 16 outputs
(for each attention head, where the neighbours are summed first). Attention scores, the softmax, the sums of neighbours,
biases and activations are computed in fp32, from the reference's weights.

A quantised relation sums its neighbours before it projects them. It projects them first instead if its heads have fewer than
16 outputs, or if it is in the first layer and its source type has at most a quarter as many nodes as its destination type.

The inputs of a product are cut into consecutive blocks of 256. All rounding is to the nearest even integer.

- **Weights** are symmetric, with %[1]d bits and a scale for each output channel and block:
  s_w = max|w| / %[2]d, and q_w = round(w / s_w).
- **Inputs** are asymmetric, with 8 bits and a scale for each row and block, found from that block alone when it is multiplied.
  With lo = min(0, min x) and hi = max(0, max x): s_x = (hi - lo) / 255, z = round(-lo / s_x), and q_x = min(255, round(x / s_x) + z).
- **A block's product** is s_x * s_w * sum((q_x - z) * q_w). The sum is exact, and the blocks are added in fp32.
`

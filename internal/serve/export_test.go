package serve

var (
	NewHandler = newHandler
	OpenAPI    = openAPI
)

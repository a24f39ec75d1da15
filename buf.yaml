version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD, COMMENTS]
  # Imports only; `make generate` and `make lint` write this folder.
  - path: .cache/protodeps
    lint:
      ignore: [.cache/protodeps]

variable "VERSION" {
  default = "v0.1.0-dev"
}

variable "COMMIT" {
  default = "unknown"
}

variable "DESTDIR" {
  default = "bin"
}

group "default" {
  targets = ["binary"]
}

target "_common" {
  args = {
    VERSION = VERSION
    COMMIT  = COMMIT
  }
  output = ["type=cacheonly"]
}

target "binary" {
  inherits  = ["_common"]
  target    = "binary"
  platforms = ["local"]
  output    = [DESTDIR]
}

target "cross" {
  inherits  = ["binary"]
  platforms = ["darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64"]
}

target "test" {
  inherits = ["_common"]
  target   = "test"
}

target "lint" {
  inherits = ["_common"]
  target   = "lint"
}

target "validate-docs" {
  inherits = ["_common"]
  target   = "validate-docs"
}

target "release" {
  inherits = ["_common"]
  target   = "release"
  output   = ["dist"]
}

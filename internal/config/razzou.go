package config

import (
	"encoding/json"
	"path/filepath"
)

// razzouFile is the configuration of razzou-harness, which also has a project name and a version.
const razzouFile = "harness/config.json"

// readRazzouFile sets the project's name and its version, unless they are already set.
func (c *Config) readRazzouFile() error {
	path := filepath.Join(c.Root, razzouFile)
	if !exists(path) {
		return nil
	}
	content, err := ReadText(path)
	if err != nil {
		return err
	}
	var file struct {
		Project struct {
			Name string `json:"name"`
		} `json:"project"`
		Version jsonText `json:"harnessVersion"`
	}
	if err := json.Unmarshal(content, &file); err != nil {
		return err
	}
	name := toProjectName(file.Project.Name)
	if c.Project == "" && name != "" {
		c.Project, c.sources["project"] = name, razzouFile
	}
	if c.Version != "" || file.Version == "" {
		return nil
	}
	err = c.override("version", &c.Version, Override{Value: string(file.Version), Source: razzouFile}, ParseVersion)
	c.versionInFiles = c.Version
	return err
}

// jsonText is a string, or a number exactly as it is written, so that 1.10 is not 1.1.
type jsonText string

func (t *jsonText) UnmarshalJSON(raw []byte) error {
	if raw[0] >= '0' && raw[0] <= '9' {
		*t = jsonText(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(t))
}

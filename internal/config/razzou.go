package config

import (
	"encoding/json"
	"path/filepath"
)

func (c *Config) readRazzou() error {
	path := filepath.Join(c.Root, razzouConfig)
	if !exists(path) {
		return nil
	}
	content, err := readText(path)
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
	if name := normalise(file.Project.Name); c.Project == "" && name != "" {
		c.Project, c.sources["project"] = name, razzouConfig
	}
	if c.Version == "" && file.Version != "" {
		return c.override("version", &c.Version, Override{Value: string(file.Version), Source: razzouConfig}, ParseVersion)
	}
	return nil
}

// jsonText is a string, or a number as it is written: 1.10 is not 1.1.
type jsonText string

func (t *jsonText) UnmarshalJSON(raw []byte) error {
	if raw[0] >= '0' && raw[0] <= '9' {
		*t = jsonText(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(t))
}

package saltlab

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// writeFile writes a file and its parents. Text that starts with #! is made executable.
func writeFile(t TB, path, text string) {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
}

// saltConfig renders a master's or minion's settings; later layers win. It is
// JSON because Salt reads that as YAML and cannot mistake an id for a number.
func saltConfig(t TB, layers ...map[string]any) string {
	t.Helper()
	config := map[string]any{
		"user":      "root",
		"log_level": "info",
		// These grains would ask DNS, a cloud's metadata service or the hardware.
		"enable_fqdns_grains":    false,
		"metadata_server_grains": false,
		"enable_gpu_grains":      false,
		"enable_lspci":           false,
	}
	for _, layer := range layers {
		maps.Copy(config, layer)
	}
	text, err := json.MarshalIndent(config, "", "  ")
	must(t, err)
	return string(text)
}

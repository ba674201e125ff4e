#!/usr/bin/env node
// `ruff check` and `ruff format --check` on Ruff's WebAssembly build, for hosts
// whose distribution has no Ruff. install-linters.sh installs it.
import { readdirSync, readFileSync } from "node:fs";
import ruff from "@astral-sh/ruff-wasm-nodejs";
import { parse } from "smol-toml";

// The WebAssembly build sees no files, so what Ruff would find in them is worked out here.
const { include, src, ...settings } = parse(readFileSync("pyproject.toml", "utf8")).tool.ruff;
const files = include
  .map((pattern) => pattern.replace("/**/*.py", ""))
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((name) => name.endsWith(".py"));
const { isort } = settings.lint;
isort["known-first-party"] = src
  .flatMap((folder) => readdirSync(folder))
  .map((name) => name.replace(/\.py$/, ""))
  .filter((name) => !isort["known-local-folder"].includes(name));
const workspace = new ruff.Workspace(JSON.parse(JSON.stringify(settings)), ruff.PositionEncoding.Utf32);

const examine = {
  check: (name, text) => workspace.check(text).map((found) => `${name}:${found.start_location.row}: ${found.code} ${found.message}`),
  "format --check": (name, text) => (workspace.format(text) === text ? [] : [`${name} is not formatted`]),
}[process.argv.slice(2).join(" ")];
if (!examine) {
  console.error("This build of Ruff has only `check` and `format --check`.");
  process.exit(2);
}
const findings = files.flatMap((name) => examine(name, readFileSync(name, "utf8")));
console.log([...findings, `${findings.length} findings in ${files.length} files`].join("\n"));
process.exitCode = findings.length ? 1 : 0;

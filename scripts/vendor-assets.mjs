// Copies the browser libraries into static/vendor, and joins the icons that
// templ/ui/icon.go names into one sprite.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";

copyFileSync("node_modules/htmx.org/dist/htmx.min.js", "static/vendor/htmx.js");
copyFileSync("node_modules/idiomorph/dist/idiomorph-ext.min.js", "static/vendor/idiomorph.js");

const names = [...readFileSync("templ/ui/icon.go", "utf8").matchAll(/Icon = "([a-z0-9-]+)"/g)].map((match) => match[1]);
const symbols = names.map((name) => {
  const svg = readFileSync(`node_modules/lucide-static/icons/${name}.svg`, "utf8");
  const shapes = svg.slice(svg.indexOf(">", svg.indexOf("<svg")) + 1, svg.lastIndexOf("</svg>"));
  return `<symbol id="${name}" viewBox="0 0 24 24">${shapes.replace(/\s+/g, " ").trim()}</symbol>`;
});
writeFileSync(
  "static/vendor/icons.svg",
  `<!-- Lucide icons, ISC licence --><svg xmlns="http://www.w3.org/2000/svg">${symbols.join("")}</svg>\n`,
);

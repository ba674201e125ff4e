// The checks that Browser.Inspect runs inside a page, after axe-core has been loaded into it.
window.inspection = (() => {
  const describe = (element) => element.outerHTML.replace(/ id="[^"]*\/[^"]*"/g, "").slice(0, 160);
  const wcag = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];

  async function violations(context, rules) {
    const runOnly = rules ? { type: "rule", values: rules } : { type: "tag", values: wcag };
    const results = await axe.run(context, { runOnly, preload: false, resultTypes: ["violations"], selectors: false, elementRef: true });
    return results.violations.map(({ id, nodes }) => `${id} on ${nodes.length}, first ${describe(nodes[0].element)}: ${nodes[0].failureSummary}`);
  }

  function sideways() {
    const { scrollWidth, clientWidth } = document.documentElement;
    if (scrollWidth <= clientWidth) return [];
    const widest = [...document.querySelectorAll("body *")].findLast((element) =>
      element.getBoundingClientRect().right > clientWidth && !element.parentElement.closest(".table, nav"));
    return [`the page scrolls sideways by ${scrollWidth - clientWidth} px, at ${describe(widest ?? document.body)}`];
  }

  // Only a word too long for any column may be split.
  function splitWords() {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = document.createRange();
    const found = [];
    while (texts.nextNode()) {
      const text = texts.currentNode;
      if (!text.parentElement.checkVisibility()) continue;
      for (const { 0: word, index } of text.data.matchAll(/(?<!\S)[A-Za-z]{2,14}(?=[.,:]?(\s|$))/g)) {
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) found.push(`"${word}" is split in ${describe(text.parentElement)}`);
      }
    }
    return found;
  }

  const cutOff = () => [...document.querySelectorAll("nav, .card span")]
    .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1).map((element) => `${describe(element)} is cut off`);

  // Menus cover the page and each other, so each is opened alone. Without rules, all are run.
  async function look(rules) {
    for (const details of document.querySelectorAll("details:not([data-popup])")) details.open = true;
    const found = [...sideways(), ...splitWords(), ...cutOff(), ...(await violations(document, rules))];
    for (const menu of document.querySelectorAll("details[data-popup]")) {
      if (!menu.checkVisibility()) continue;
      menu.open = true;
      const { left } = menu.lastElementChild.getBoundingClientRect();
      if (left < 0) found.push(`a menu is cut off on the left: ${describe(menu)}`);
      found.push(...sideways(), ...(await violations(menu, rules)));
      menu.open = false;
    }
    return found;
  }

  let walk = null;

  // Returns how many controls the Tab key has to reach.
  function beginWalk() {
    const start = document.body.insertAdjacentElement("afterbegin", document.createElement("button"));
    const end = document.body.appendChild(document.createElement("button"));
    const controls = [...document.querySelectorAll("a[href], button, input, select, textarea, summary, [role=button], [role=link]")]
      .filter((control) => control !== start && control !== end && control.checkVisibility({ visibilityProperty: true }) && !control.matches(":disabled"))
      // A chart's links are for the pointer. Its table has the same ones.
      .filter((control) => !control.closest("svg[aria-hidden=true]"));
    walk = { controls, reached: [], found: [], done: false };
    start.focus();
    document.addEventListener("keydown", (event) => walk.done && event.key === "Tab" && event.preventDefault());
    document.addEventListener("focusin", ({ target }) => {
      if ((walk.done ||= target === end)) return;
      walk.reached.push(target);
      const { outlineStyle, outlineWidth } = getComputedStyle(target);
      const { width, height } = target.getBoundingClientRect();
      if (outlineStyle === "none" || parseFloat(outlineWidth) === 0 || width < 4 || height < 4) walk.found.push(`no visible focus on ${describe(target)}`);
    });
    return controls.length;
  }

  function endWalk() {
    const { controls, reached, found, done } = walk;
    if (!done) return [`the Tab key is trapped at ${describe(document.activeElement)}`];
    // Tab reaches one radio button of a group, and the arrow keys the others.
    const isReached = (control) => reached.some((other) => other === control || (control.type === "radio" && other.name === control.name));
    found.push(...controls.filter((control) => !isReached(control)).map((control) => `the Tab key does not reach ${describe(control)}`));
    for (const row of document.querySelectorAll("[data-href]:not(:has(a[href]))")) found.push(`only a mouse can open ${describe(row)}`);
    if (document.querySelector("header nav")) {
      reached[0]?.matches("a[href^='#']") && reached[0].click();
      if (!document.activeElement.matches("main")) found.push("the first Tab stop is not a link that skips to the content");
    }
    return found;
  }

  return { look, beginWalk, endWalk, walked: () => walk.done };
})();

// The htmx swap that lays a fresh copy of the page over the open one, and
// leaves alone what is the user's: focus, typed text, ticks, open menus and scroll.
(() => {
  const live = document.getElementById("live");
  if (!live || !window.htmx) return;

  // What tells an element from its neighbours. Without an id the morph goes by position,
  // and a focused "Pause" would turn into "Resume", or a typed text move to another row.
  const identities = {
    form: (form) => form.getAttribute("action"),
    "input:not([type=hidden]), select, textarea": (field) => field.name + (field.matches("[type=checkbox], [type=radio]") ? field.value : ""),
    button: (button) => `${button.getAttribute("formaction")} ${button.name} ${button.value}`,
    "a[href]": (link) => link.getAttribute("href"),
    "tbody tr:has(a[href])": (row) => row.querySelector("a[href]").getAttribute("href"),
    "details, summary, pre, [tabindex]": (element) => element.getAttribute("aria-label"),
  };
  const selectors = Object.keys(identities);

  function identify(root) {
    const taken = new Map();
    for (const element of root.querySelectorAll(`:is(${selectors.join()}):not([id])`)) {
      const identity = identities[selectors.find((selector) => element.matches(selector))](element);
      const id = `${element.parentElement.closest("[id]").getAttribute("id")}/${element.localName}:${encodeURIComponent(identity ?? "")}`;
      taken.set(id, (taken.get(id) ?? 0) + 1);
      element.setAttribute("id", `${id}:${taken.get(id)}`);
    }
  }
  identify(live);

  // data-keep marks what the server sends only once, such as a new token or a refused form.
  const mayChange = (node) => !(node.matches?.("[data-keep]") || node.parentNode?.matches?.("textarea:not([readonly])"));
  const callbacks = {
    beforeNodeMorphed: mayChange,
    beforeNodeRemoved: mayChange,
    beforeAttributeUpdated: (name, element) =>
      !(name === "open" || name === "checked" || name === "selected" ||
        (name === "value" && element.matches("input:not([type=hidden], [type=checkbox], [type=radio]), textarea"))),
  };

  htmx.defineExtension("morph", {
    isInlineSwap: (style) => style === "morph",
    handleSwap(style, target, fragment) {
      if (style !== "morph") return false;
      // An element that the morph has to move loses its focus and its scroll position.
      const focused = document.activeElement;
      const scrolled = [...live.querySelectorAll("[tabindex], [id], nav, .popup-body")]
        .map((element) => [element, element.scrollLeft, element.scrollTop]).filter(([, left, top]) => left || top);
      // htmx would focus such a field again after every swap.
      for (const field of [fragment, live].flatMap((root) => [...root.querySelectorAll("[autofocus]")])) field.removeAttribute("autofocus");
      identify(fragment.firstElementChild);
      const morphed = Idiomorph.morph(target, fragment.children, { callbacks, restoreFocus: false });
      if (focused !== document.activeElement) focused.focus({ preventScroll: true });
      for (const [element, left, top] of scrolled) element.scrollTo(left, top);
      return morphed;
    },
  });
})();

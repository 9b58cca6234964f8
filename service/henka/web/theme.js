// Light or dark: the system's choice, until the user makes one.

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

export const themeChanges = new EventTarget();

/** A colour of the style sheet, in a form that a canvas takes. */
export function colour(name, opacity = 1) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(--${name})`;
    colours.set(
      name,
      getComputedStyle(probe)
        .color.match(/[\d.]+/g)
        .slice(0, 3)
        .join(" "),
    );
    probe.remove();
  }
  return `rgb(${colours.get(name)} / ${opacity})`;
}

export const canvasFont = (pixels) => `${pixels}px ${getComputedStyle(root).fontFamily}`;

function apply() {
  root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  colours.clear();
  themeChanges.dispatchEvent(new Event("change"));
}

document.getElementById("theme").addEventListener("click", () => {
  localStorage.setItem("theme", root.dataset.theme === "dark" ? "light" : "dark");
  apply();
});
system.addEventListener("change", apply);
apply();

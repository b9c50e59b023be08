// Light or dark: the system's, unless the user has chosen the other.
const { style } = document.documentElement;

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export const currentTheme = () => style.colorScheme || systemTheme();

export function setUpTheme() {
  style.colorScheme = localStorage.getItem("theme") ?? "";
  document.getElementById("theme").onclick = () => {
    const next = currentTheme() === "dark" ? "light" : "dark";
    style.colorScheme = next === systemTheme() ? "" : next;
    localStorage.setItem("theme", style.colorScheme);
  };
}

// Stands in for the types of highlight.js, which would give the whole project the globals of a browser.
export type LanguageFn = (highlighter: never) => unknown

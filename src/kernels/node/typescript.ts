import { transform } from 'sucrase'

/** Keeps every line where it was, and every import: a later cell may use it. */
export function stripTypes(code: string): string {
  return transform(code, { transforms: ['typescript'], keepUnusedImports: true, disableESTransforms: true }).code
}

import type { CredentialSource } from './source.js'

/** The environment of the calling client. The daemon's own has no keys. */
export const env: CredentialSource = {
  read: async (name, { variables }) => (Object.hasOwn(variables, name) ? variables[name] : undefined),
}

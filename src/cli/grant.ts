import type { GrantOptions, Secret } from '../sdk/grant.js'

export interface GrantFlags {
  allow?: string[]
  secret?: Record<string, string[]>
}

/** `--allow` adds to the rules that there are. A secret is the variable of its name, or else that stored credential. */
export function grantOf({ allow, secret }: GrantFlags): GrantOptions {
  const secretOf = (name: string, hosts: string[]): Secret =>
    process.env[name] ? { value: process.env[name], hosts } : { credential: name, hosts }
  return {
    network: allow && { add: allow },
    secrets: secret && Object.fromEntries(Object.entries(secret).map(([name, hosts]) => [name, secretOf(name, hosts)])),
  }
}

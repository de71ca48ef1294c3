/**
 * How far a rule leads. `exact` names one host, wherever that is. `named` has names that the host's owner chose, and
 * `unnamed` any others; these two lead to public addresses only.
 */
export type Reach = 'exact' | 'named' | 'unnamed'

/** All of the outside that a sandbox has been given. It is stored with the sandbox, and so holds no value of a secret. */
export interface Grant {
  allow: string[]
  /** Destinations that the owner approved for the rest of a session. */
  approved: { host: string; port: number; reach: Reach }[]
  secrets: Record<string, SecretBinding>
  /** The rules are those of a remote caller, who must not open the host's own network. */
  publicOnly: boolean
  fence?: Fence | undefined
}

/** Narrows the rules, and never widens them: what `deny` holds is closed, unless `except` holds it too. */
export interface Fence {
  /** Ranges of addresses, in CIDR notation. */
  deny: string[]
  /** Those, or names as in a rule. */
  except: string[]
}

export interface SecretBinding {
  hosts: string[]
  /** Where its value can be read again after a restart. */
  credential?: string | undefined
  /** It has no placeholder, and is this header of every request to its hosts. */
  header?: string | undefined
}

export const NO_GRANT: Grant = { allow: [], approved: [], secrets: {}, publicOnly: false }

import { HutchError } from '../protocol/errors.js'
import type { CreateSandbox } from '../protocol/sandbox-api.js'
import { WORKSPACE } from '../protocol/workspace.js'
import { cwdOf, type Definition, daemonOf, envsOf, userOf } from '../templates/definition.js'
import { narrowed, offered } from './offers.js'
import type { SandboxRecord } from './records.js'

type Profile = Pick<SandboxRecord, 'cwd' | 'user' | 'templateEnvs' | 'startup' | 'offers' | 'commands'>

/** What a template makes of one of its sandboxes. */
export function profileOf(
  definition: Definition,
  role: 'sandbox' | 'session' | 'build',
  request: Pick<CreateSandbox, 'capabilities' | 'commands'>,
): Profile {
  if (role === 'build') return { cwd: '/', user: 'root' }
  const { spec } = definition
  const daemon = daemonOf(definition)
  const services = { ...(daemon && { "The template's start command": daemon }) }
  const common = {
    templateEnvs: envsOf(definition),
    ...narrowed({ offers: spec.capabilities, commands: spec.commands }, request),
  }
  if (role === 'sandbox') {
    const user = userOf(definition)
    return {
      ...common,
      cwd: cwdOf(definition),
      user: user === 'user' ? undefined : user,
      startup: { services, warm: spec.warm },
    }
  }
  // A model works as `user`, whatever the template says, and through tools that no capability stands before.
  if (offered(common).includes('commands') && offered(common).includes('files'))
    return { ...common, cwd: WORKSPACE, startup: { services } }
  throw new HutchError(
    'permission_denied',
    'A session needs a template with the capabilities "commands" and "files".',
    'Use another.',
  )
}

// `hutch/e2b/code-interpreter`: the same for `@e2b/code-interpreter`.
import * as interpreter from '@e2b/code-interpreter'
import { withConnection } from './connection.js'

export * from '@e2b/code-interpreter'

/** A client whose options are Hutch's, but for those that it is given. */
export class E2B extends interpreter.E2B {
  constructor(options?: interpreter.E2BClientOpts) {
    super(withConnection(options))
  }
}

const client = new E2B()

export const Sandbox: interpreter.E2B['Sandbox'] = client.Sandbox
export const Template: interpreter.E2B['Template'] = client.Template
export const TemplateBase: typeof interpreter.TemplateBase = client.Template
export const Volume: interpreter.E2B['Volume'] = client.Volume
export const Secret: interpreter.E2B['Secret'] = client.Secret
export type Sandbox = interpreter.Sandbox
export type TemplateBase = interpreter.TemplateBase
export type Volume = interpreter.Volume
export type Secret = interpreter.Secret

export default Sandbox

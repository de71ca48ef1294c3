// `hutch/e2b`: all of the installed `e2b` package, with its classes pointed at Hutch.
import * as e2b from 'e2b'
import { withConnection } from './connection.js'

export * from 'e2b'

/** A client whose options are Hutch's, but for those that it is given. */
export class E2B extends e2b.E2B {
  constructor(options?: e2b.E2BClientOpts) {
    super(withConnection(options))
  }
}

const client = new E2B()

export const Sandbox: e2b.E2B['Sandbox'] = client.Sandbox
export const Template: e2b.E2B['Template'] = client.Template
export const TemplateBase: typeof e2b.TemplateBase = client.Template
export const Volume: e2b.E2B['Volume'] = client.Volume
export const Secret: e2b.E2B['Secret'] = client.Secret
export type Sandbox = e2b.Sandbox
export type TemplateBase = e2b.TemplateBase
export type Volume = e2b.Volume
export type Secret = e2b.Secret

export default Sandbox

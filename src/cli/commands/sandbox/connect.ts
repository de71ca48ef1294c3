import { Sandbox } from '../../../sdk/sandbox/sandbox.js'
import { showProgress } from '../../terminal.js'

export const connect = (id: string): Promise<Sandbox> => Sandbox.connect(id, { onProgress: showProgress })

import { APP_PATH } from '../../protocol/sandbox-names.js'
import { Client } from '../../sdk/client.js'
import { Host } from '../../sdk/host.js'
import { openInBrowser } from '../browser.js'
import { print, printJson, say } from '../terminal.js'

interface WebFlags {
  port?: number
  url?: string
  browser: boolean
  signOut?: boolean
  json?: boolean
}

export async function web({ signOut, browser, json, ...request }: WebFlags): Promise<void> {
  if (signOut) {
    await new Host().signBrowsersOut()
    return say('Every browser is signed out.')
  }
  const { remote } = Client.for({})
  const link = remote ? { url: new URL(`${APP_PATH}/`, remote).href } : await new Host().linkToApp(request)
  if (json) return printJson(link)
  print(link.url)
  if (!('port' in link)) say('Sign in there with your key.')
  else if (request.url) say(`It works once, for 5 minutes. Your proxy must lead to 127.0.0.1:${link.port}.`)
  else say('It signs one browser in, within 5 minutes.')
  if (browser && !request.url) openInBrowser(link.url)
}

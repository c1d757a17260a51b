import { createClient, type Client } from 'presenced'

export const settings: { url: string; token: string; id: string } = JSON.parse(document.body.dataset.settings!)
export const client: Client = createClient({ url: settings.url, getToken: async () => settings.token })

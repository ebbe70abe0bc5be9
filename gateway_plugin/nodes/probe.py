"""Asks a server which models it has, which costs nothing."""

import aiohttp

from gateway_plugin.errors import Unavailable

_TIMEOUT = aiohttp.ClientTimeout(total=15)


async def served_models(url: str, api_key: str | None) -> list[str]:
    headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.get(f"{url}/models", headers=headers, allow_redirects=False) as response,
        ):
            if response.status in (401, 403):
                raise Unavailable(f"{url} refuses the key, or wants one ({response.status})")
            if response.status != 200:
                raise Unavailable(f"{url}/models answered {response.status}; does it end in /v1?")
            return [str(entry["id"]) for entry in (await response.json(content_type=None))["data"]]
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(f"{url} cannot be reached: {error or 'timed out'}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"{url}/models does not answer with a list of models") from error

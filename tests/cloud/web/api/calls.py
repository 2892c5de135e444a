"""A household's calls to the API, for tests."""


class Api:
    def __init__(self, client, home):
        self.client, self.home = client, home

    def send(self, method, path, status, **options):
        response = self.client.request(method, f"{self.home.url}/{path}", headers=self.home.headers, **options)
        assert response.status_code == status, response.text
        return response

    def get(self, path, **query):
        return self.send("GET", path, 200, params=query).json()

    def correct(self, kind, **fields):
        return self.send("POST", "corrections", 201, json={"kind": kind, **fields}).json()

    def refusal(self, method, path, **options):
        return self.send(method, path, 422, **options).json()["error"]["message"]

    def kwh(self):
        return {appliance["id"]: appliance["kwh"] for appliance in self.get("summary")["appliances"]}

from typing import Annotated

from typer import Argument, Option, Typer

from ridgeid_service.cli.flags import Token

teacher = Typer(help="Models to try ridgeid on.", no_args_is_help=True)


@teacher.command()
def serve(
    target: Annotated[str, Argument(help="teacher:INPUTS-NEURONS, or a model file.")] = "teacher:14-40",
    host: Annotated[str, Option(help="Address to listen on; beyond loopback, set RIDGEID_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    float32: Annotated[bool, Option("--float32", help="Round inputs and outputs to single precision.")] = False,
    decimals: Annotated[int | None, Option(help="Round outputs to so many decimals.")] = None,
    noise: Annotated[float | None, Option(help="Add Gaussian noise with this standard deviation.")] = None,
    max_batch_rows: Annotated[int | None, Option(help="Refuse larger requests with 413.")] = None,
    latency: Annotated[float | None, Option(help="Seconds to add to each request.")] = None,
    token: Token = None,
) -> None:
    """Serve a model over the v1, v2 and MLflow protocols, with defences if you like."""
    from pydantic import SecretStr

    from ridgeid.errors import InvalidArgumentError
    from ridgeid_service.cli.documents import LOCAL_REACH, read_job
    from ridgeid_service.kinds.identify import IdentifyRequest
    from ridgeid_service.teacher_server import Defences, create_teacher_app, serve_teacher

    defences = Defences(float32, decimals, noise, max_batch_rows, latency)
    recipe = IdentifyRequest.model_validate(read_job(target)).target.recipe(LOCAL_REACH)
    if recipe.inputs is None:
        raise InvalidArgumentError("the target", "must be a teacher or a model file")
    app = create_teacher_app(recipe.build(), recipe.inputs, defences)
    serve_teacher(app, host, port, SecretStr(token) if token else None)

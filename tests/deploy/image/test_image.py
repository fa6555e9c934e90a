"""The image that deploy/Containerfile makes, which holds the package on a minimal Debian."""

from deploy.containers import Container


def test_it_starts_keymoat_as_an_ordinary_user(runtime, image_settings):
    user, group = map(int, image_settings["User"].split(":"))
    assert user != 0 and group != 0
    argv = image_settings["Entrypoint"] + image_settings["Cmd"]
    result = runtime.start(Container(argv, {}, user, group, {})).wait()
    assert result.status == 0 and result.stdout.startswith("Usage: keymoat")


def test_it_has_no_compiler_and_no_set_id_program(image):
    assert image.output_of("find / -xdev -type f -perm /6000 -o -name cc -o -name '*.deb'") == ""


def test_the_packages_dependencies_are_enough_for_the_demo(image):
    assert "host-not-allowed" in image.output_of("keymoat demo", user=65532)
